/* Tells the caller how a run went: the result's last fields, and the lines on standard error. */
#pragma once

#include "supervisor/record/traffic.h"
#include "supervisor/run/context.h"

/* Prints the notes that have gathered, before the payload starts. */
void report_notes(const struct run_context *context);

/* Puts into the result with which uid the payload runs, and the limit that it does without. */
void report_mode(const struct run_context *context, bool has_waived);

/* The detail of a job that is done already. It says what was not compared with the earlier attempt.
 */
char *report_describe_done(const struct run_context *context);

/* Settles the ending, and puts the payload's end into the result. `on_host` is what
 * missing_find_on_host has given for its command. */
void report_ending(const struct run_context *context, const struct outcome *outcome,
                   const char *on_host);

/* Adds remarks on the network, the APIs, the redactions and the files, and puts all into the
 * result. */
void report_remarks(const struct run_context *context, const struct outcome *outcome,
                    const struct traffic *traffic, bool stdout_is_data);

struct closing {
	uint64_t duration_ms;
	/* The run has a record, and so is no mere refusal. */
	bool has_begun;
	bool exec_has_failed, stdout_is_data;
};

/* Prints the closing line, unless -q holds it back. */
void report_closing_line(const struct run_context *context, const struct closing *closing);
/* Prints the closing line of a stored result. */
void report_say_ending(const cJSON *result);

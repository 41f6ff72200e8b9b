/* Notes each program that the payload asks to run, and whether a browser has its sandbox on. */
#pragma once

#include "helpers/recorder/arguments.h"
#include "policy/redact/redact.h"

struct programs {
	const cJSON *settings;
	struct redactor *redactor;
	/* The seccomp policy lets Firefox make the namespaces of its own sandbox. */
	bool suits_firefox;
	bool any_started;
	uint64_t count;
	/* Whether a browser has been reported with its sandbox off, and with it on. */
	bool reported[2];
};

/* Returns whether the waiting call may go on. */
bool programs_admit(struct programs *programs, struct program_call *read);

/* Reports the call. Calls beyond what the record would keep are only counted. */
void programs_report(struct programs *programs, const struct program_call *read);

/* Reports how many those were. */
void programs_report_rest(const struct programs *programs);

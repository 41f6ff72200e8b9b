/* result.json, and the reasons for which a run ends. */
#pragma once

#include "base/json.h"

enum { RESULT_VERSION = 1 };

/* The uid that submitted a job through sudo. Other runs lack this key. */
#define RESULT_SUBMITTER "submitter"

enum reason {
	REASON_NONE,
	REASON_EXITED,
	REASON_SIGNALED,
	REASON_ALREADY_DONE,
	REASON_DENIED,
	REASON_OUTPUTS_REJECTED,
	REASON_BUDGET,
	REASON_TIMEOUT,
	REASON_ERROR,
	REASON_OOM,
	REASON_STOPPED,
	REASON_CRASHED,
};

enum {
	EXIT_DENIED = 121,
	EXIT_OUTPUTS_REJECTED = 122,
	EXIT_BUDGET = 123,
	EXIT_TIMEOUT = 124,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128
};

struct ending {
	enum reason reason;
	int exit_code;
	char detail[1536];
};

const char *result_reason_name(enum reason reason);

/* A result that has every field, for a run that has just started. */
cJSON *result_new(const char *id, const char *profile);

/* Adds the fields of an api_call event to the result's "api". */
void result_add_call(cJSON *result, const cJSON *call, bool is_turn);

void result_end(cJSON *result, const struct ending *ending, uint64_t duration_ms);

/* Moves the members of a claimer's result into `result`, except "browser_sandbox": only the front
 * knows what has become of the browser since the claimer was made. */
void result_adopt(cJSON *result, cJSON *claimed);

/* Whether an id may run again. */
#pragma once

#include "supervisor/profile/settings.h"
#include "supervisor/record/record.h"

struct retry {
	const char *state_dir;
	/* Locked, and not begun. */
	const struct record *record;
	const struct profile_settings *settings;
	/* Where the run would publish, or NULL. */
	const char *out;
	/* --again and --repeat-approved. */
	bool again, repeats_approved;
};

/* Returns 1, and the earlier success in `result`, if the job is done. Refuses another job with the
 * same id, and a retry that could repeat an approved request. */
int retry_check(const struct retry *retry, cJSON *result, struct error *err);

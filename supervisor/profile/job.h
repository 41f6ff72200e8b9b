/* A job: the part of a profile that a caller who is not trusted as root may write. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* Turns a submitter's bytes into values in the canonical form. Run it without privilege. */
int job_parse(struct buffer *text, cJSON **job, struct error *err);

/* Lays such a job over the complete `profile`, or refuses it if it would widen that. It checks each
 * value's type and range again, so the bounds hold whatever the parser has returned. Stores the
 * job's id, if it has one. Opens no file. */
int job_apply(cJSON *job, cJSON *profile, char **id, struct error *err);

/* For messages: who narrows, and what sets the bounds. */
struct narrowing {
	const char *who, *bound;
};

/* Checks that the canonical `job` only lowers the profile's limits and narrows its hosts, and makes
 * it fit to be laid over the profile. */
int job_narrow(cJSON *job, const cJSON *profile, struct narrowing words, struct error *err);

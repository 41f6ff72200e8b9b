/* Lets `stop --all` and `kill --all` reach a run that is too young to be listed.
 *
 * Those commands renew a mark in the state directory before they look for runs. A run reads the
 * mark when it begins, and again once it is listed. If the two differ, it does not start. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct stop_mark {
	/* Root's mark, and then the submitter's. */
	char text[64];
};

/* `submitter` is 0 for a run that is no submitter's job. */
struct stop_mark stop_mark_read(uid_t submitter);

/* Root's mark stops every run, and a submitter's only that user's jobs. */
int stop_mark_renew(uid_t caller, struct error *err);

/* What happens between a sandbox's start and the moment at which it is ready: the display and the
 * browser of --cdp come up, one after the other. A detached run's caller and a service manager are
 * told then, and the clock of --idle starts. */
#pragma once

#include "supervisor/browser/cdp.h"
#include "supervisor/control/connections.h"
#include "supervisor/control/sessions.h"
#include "supervisor/run/context.h"

struct startup;

struct startup_parts {
	struct sessions *sessions;
	struct cdp *cdp;
	struct connections *connections;
	/* These point to the top of SCRATCH_READY, and to what notify_connect has given. */
	const int *ready, *service_manager;
};

/* The caller frees it with free(). */
struct startup *startup_new(const struct run_context *context, const struct startup_parts *parts);
/* The sandbox has started. */
void startup_begin(struct startup *startup);
/* A pooled sandbox has been taken. Returns what `paddock open` would print of it now. */
cJSON *startup_hand_over(struct startup *startup);
/* What the caller of a detached run gets on standard output. `cdp` is NULL for a job that is done
 * already. */
char *startup_announcement(const struct run_context *context, const struct cdp *cdp);

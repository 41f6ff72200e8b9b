/* Finds a place for a run's cgroups that the caller may use.
 *
 * Root may use any, and leaves the choice to the monitor. A user has only the cgroups that root has
 * *delegated*: as a rule those of the user's systemd manager, which gives each run a scope. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Starts as {0}. */
struct delegation {
	/* As in struct cgroup_request. */
	char *parent, *waived;
	/* The parent is the systemd manager's own cgroup so far. */
	bool needs_scope;
};

#define AUTO_DELEGATION AUTO(delegation_free)

/* Only looks. `named` is --cgroup-parent, and `waivable` a controller that may be missing; each may
 * be NULL. An error has the command that mends it. */
int delegation_find(const char *named, const char *waivable, struct delegation *found,
                    struct error *err);

/* Has systemd move this process and its monitor to a new scope, if they need one. */
int delegation_enter(struct delegation *found, const char *waivable, pid_t monitor,
                     struct error *err);

void delegation_free(struct delegation *delegation);

/* Builds a container's root, in its PID 1. */
#pragma once

#include "sandbox/root.h"

/* Carries out a root that sources_open has made, and makes it this process's own. `owner` is the
 * payload's uid on the host. Needs a new mount namespace. */
int root_enter(const struct root *root, uid_t owner, struct error *err);

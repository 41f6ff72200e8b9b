/* The user namespaces of a rootless Paddock. */
#pragma once

#include "base/error.h"

/* Makes this process uid 0 of a new user namespace, with a mount namespace of its own. An error
 * has the command that mends it. `front` is the path of the paddock program, for AppArmor's. */
int namespace_enter(const char *front, struct error *err);

/* From there, enters one more, in which the user has the same ids as on the machine. */
int namespace_show_own_ids(struct error *err);

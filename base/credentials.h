#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Takes `id` as every uid and gid, clears the groups and all five capability sets, sets
 * no_new_privs, and reads each back. Afterwards the process dies with its parent. */
int credentials_drop(uid_t id, struct error *err);

/* Who uid 0 of this user namespace is on the machine. */
#pragma once

#include <sys/types.h>

/* `map` is "uid_map" or "gid_map". Returns 0 for the machine's root, and if it cannot tell. */
uid_t outer_id(const char *map);

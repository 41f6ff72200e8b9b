/* Every key of a profile. paddock-profile(5) describes them. */
#pragma once

#include "supervisor/profile/key.h"

enum { PROFILE_VERSION = 1 };

extern const struct key profile_keys[];

/* The name of the built-in profile that `text` spells, in any letter case, or NULL. */
const char *keys_builtin_profile(const char *text);

/* Every key of a profile. paddock-profile(5) describes them. */
#pragma once

#include "supervisor/profile/setting.h"

enum { PROFILE_VERSION = 1 };

extern const struct setting profile_keys[];

/* The name of the built-in profile that `text` spells, in any letter case, or NULL. */
const char *profile_builtin_name(const char *text);

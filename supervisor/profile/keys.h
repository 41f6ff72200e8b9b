/* The tables of keys.def: profile_keys, and one for each kind of object in a profile. Each ends
 * with an empty row. */
#pragma once

#include "supervisor/profile/readers.h"

extern const struct setting profile_keys[], source_keys[], api_keys[];

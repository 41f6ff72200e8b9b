/* The keys under "network". */
#pragma once

#include "supervisor/profile/key.h"

extern const struct key network_keys[];

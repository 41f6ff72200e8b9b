/* The keys under "agent". */
#pragma once

#include "supervisor/profile/key.h"

extern const struct key agent_keys[];

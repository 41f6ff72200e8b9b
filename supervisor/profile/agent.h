/* The keys under "agent". */
#pragma once

#include "supervisor/profile/setting.h"

extern const struct setting agent_keys[];

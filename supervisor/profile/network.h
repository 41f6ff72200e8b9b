/* The keys under "network". */
#pragma once

#include "supervisor/profile/key.h"

extern const struct key network_keys[];

/* {"env": NAME} or {"file": PATH}: where a secret value comes from. */
extern const struct key network_source_keys[];

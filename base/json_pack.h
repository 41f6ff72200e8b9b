/* JSON in a pack, as text. So the receiver parses it, and must be one that may. */
#pragma once

#include "base/json.h"
#include "base/pack.h"

/* `*value` may be NULL. Reading replaces it. */
void json_pack(struct pack *pack, cJSON **value);

/* The keys of an output rule. */
#pragma once

#include "supervisor/profile/setting.h"

extern const struct setting outputs_keys[];

/* A pattern alone, as for --keep. */
setting_reader outputs_read_shorthand;

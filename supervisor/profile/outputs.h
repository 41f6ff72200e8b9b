/* The keys of an output rule. */
#pragma once

#include "supervisor/profile/key.h"

extern const struct key outputs_keys[];

/* A pattern alone, as for --keep. */
key_reader outputs_read_shorthand;

/* The keys under "network". */
#pragma once

#include "supervisor/profile/key.h"

extern const struct key network_keys[];

/* A rule such as "ask POST /checkout". */
key_reader network_read_request;

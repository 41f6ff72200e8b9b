/* The keys under "network". */
#pragma once

#include "supervisor/profile/key.h"

extern const struct key network_keys[];

/* A rule such as "ask POST /checkout". */
key_reader network_read_request;

/* A rule for a site, which may be as wide as it likes. */
key_reader network_read_rule;

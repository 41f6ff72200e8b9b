/* The keys under "network". */
#pragma once

#include "supervisor/profile/setting.h"

extern const struct setting network_keys[];

/* A rule such as "ask POST /checkout". */
setting_reader network_read_request;

/* A rule for a site, which may be as wide as it likes. */
setting_reader network_read_rule;

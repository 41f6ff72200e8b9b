/* Has the supervisor run the rules' schemas and check commands on the matched files. */
#pragma once

#include "helpers/collector/judge.h"

/* Stops at the first item that fails, sets its fault and returns it. NULL if all pass. */
struct item *checks_run(const struct judge *judge, struct survey *survey);

/* A plan as `paddock check --plan` shows it. */
#pragma once

#include "supervisor/plan/plan.h"

/* Has the paths and sizes of the root's files, but not their contents. The value of a variable
 * whose name suggests a secret is left out. */
cJSON *plan_describe(const struct plan *plan, const struct profile_settings *settings);

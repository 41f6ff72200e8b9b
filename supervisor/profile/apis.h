/* The keys under "apis", "budget" and "approval". */
#pragma once

#include "supervisor/profile/setting.h"

extern const struct setting apis_entry_keys[], apis_budget_keys[], apis_approval_keys[];

/* The variable in which the payload finds this entry's stand-in, or NULL if it names none. */
const char *apis_variable_of(const cJSON *entry);

/* The variables that a profile gives the payload, and which of them look like secrets. */
#pragma once

#include "base/json.h"

/* From names to values: "env", and what "pass_env" finds in the caller's environment. One that
 * gives way to a secret or to an API's stand-in is left out. */
cJSON *variables_of(const cJSON *profile);

/* True for DB_PASSWORD, apiKey and PGPASSWORD, and not for KEYWORD, AUTHOR or MAX_TOKENS. */
bool variable_name_suggests_secret(const char *name);

/* Blanks the value of each variable with such a name. `variables` may be NULL. */
void variables_mask(cJSON *variables);

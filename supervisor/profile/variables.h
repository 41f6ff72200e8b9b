/* The variables that a profile gives the payload, and which of them look like secrets. */
#pragma once

#include "supervisor/profile/settings.h"

/* From names to values: "env", and what "pass_env" finds in the caller's environment. One that
 * gives way to a secret or to an API's stand-in is left out. */
cJSON *variables_of(const struct profile_settings *settings);

/* The variable in which the payload finds this API's stand-in key, or NULL if there is none. */
const char *variable_of_api(const struct api_settings *api);

/* Whether "secret_env" sets this variable. */
bool variable_holds_secret(const struct profile_settings *settings, const char *name);

/* True for DB_PASSWORD, apiKey and PGPASSWORD, and not for KEYWORD, AUTHOR or MAX_TOKENS. */
bool variable_name_suggests_secret(const char *name);

/* Blanks the value of each variable with such a name. `variables` may be NULL. */
void variables_mask(cJSON *variables);

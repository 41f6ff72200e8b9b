/* Profiles. A profile is a JSON file that says what a run may do, and that may extend another.
 *
 * Each file is checked against the table in keys.def and brought into one canonical form (see
 * setting.h). The files of a chain, the command line and a job are then laid over each other in
 * that form, which is also what gets hashed and recorded. Last, settings.h reads it into structs
 * for the code that acts on it. */
#pragma once

#include "base/json.h"

#define PROFILE_DEFAULT "code"

/* `name` is a built-in profile, a file, or "-" for standard input. */
int profile_load(const char *name, cJSON **profile, struct error *err);

/* The same for an open sandbox, which has a longer deadline unless a file sets one. */
int profile_load_open(const char *name, cJSON **profile, struct error *err);
/* As profile_load, and refuses the chain if anybody but root could change one of its files. */
int profile_load_trusted(const char *path, cJSON **profile, struct error *err);

/* Lays the canonical object `over` on top of `profile`. */
void profile_override(cJSON *profile, const cJSON *over);

/* Fills in the defaults that depend on other keys. */
void profile_complete(cJSON *profile);
/* The same for those that only a pooled sandbox has. */
void profile_complete_pool(cJSON *profile);

/* The name of the built-in profile that `text` spells, in any letter case, or NULL. */
const char *profile_builtin_name(const char *text);

/* Loads a profile with all that it extends, as one canonical object. */
#pragma once

#include "base/json.h"

#define PROFILE_DEFAULT "code"

/* `name` is a built-in profile, a file, or "-" for standard input. */
int profile_load(const char *name, cJSON **profile, struct error *err);

/* The same, and refuses the chain if anybody but root could change one of its files. */
int profile_load_trusted(const char *path, cJSON **profile, struct error *err);

/* Lays the canonical object `over` on top of `profile`. */
void profile_override(cJSON *profile, const cJSON *over);

/* Fills in the defaults that depend on other keys. */
void profile_complete(cJSON *profile);

/* A time in the profile, in milliseconds. */
uint64_t profile_time(const cJSON *profile, const char *path);

/* A job: the part of a profile that a caller who is not trusted as root may write. */
#pragma once

#include "base/json.h"

/* Lays the job in `text` over the complete `profile`, or refuses it if it would widen that. Stores
 * its id, if it has one. Opens no file. */
int job_apply(const char *text, cJSON *profile, char **id, struct error *err);

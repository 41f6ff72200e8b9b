/* What a record says of the profile that was run, without its secrets. */
#pragma once

#include "policy/redact/redact.h"

/* Puts the redacted command and labels, and the profile's hash, into `result`. Returns the redacted
 * profile, for the first event. */
cJSON *description_make(const cJSON *profile, struct redactor *redactor, cJSON *result);

#pragma once

#include "base/json.h"

/* What a profile says of a URL: {"url", "allowed", "rule", "why"}. Looks nothing up. */
int explain_url(const cJSON *profile, const char *url, cJSON **answer, struct error *err);

#pragma once

#include "base/json.h"

/* What a profile says of a URL: {"url", "allowed", "rule", "why"}. Looks nothing up. */
int reach_explain(const cJSON *profile, const char *url, cJSON **answer, struct error *err);

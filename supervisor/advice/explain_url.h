/* `paddock check --url`. */
#pragma once

#include "supervisor/profile/settings.h"

/* What a profile says of a URL: {"url", "allowed", "rule", "why"}. Looks nothing up. */
int explain_url(const struct profile_settings *profile, const char *url, cJSON **answer,
                struct error *err);

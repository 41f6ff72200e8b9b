/* The tightest profile that would have served a run, with headroom. */
#pragma once

#include "base/json.h"

/* `given` is the effective profile of that name, and `report` the run's. Adds to `notes` what the
 * reader should know. */
int learn_profile(const char *name, const cJSON *given, const cJSON *report, cJSON **profile,
                  struct list *notes, struct error *err);

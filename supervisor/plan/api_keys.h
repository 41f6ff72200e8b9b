/* The stand-ins that the payload gets for the keys of a profile's APIs. run/vault.h has the keys.
 */
#pragma once

#include "supervisor/plan/plan.h"

/* Gives the profile's entries as the gate takes them, each with a new stand-in. */
int api_keys_describe(const struct profile_settings *settings, cJSON **apis, struct error *err);

/* Sets each stand-in, and warns of a real key that the payload would get. */
void api_keys_plan(struct plan *plan, const cJSON *apis);

/* The real keys of a profile's APIs, and the stand-ins that the payload gets. */
#pragma once

#include "supervisor/plan/plan.h"

/* Gives the entries as the gate takes them, and has each key redacted. */
int keys_load(const cJSON *profile, const struct secrets *secrets, cJSON **apis, struct error *err);

/* Sets each stand-in, and warns of a real key that the payload would get. */
void keys_plan(struct plan *plan, const cJSON *apis, const struct secrets *secrets);

/* Chooses where the frames of --record come from. */
#pragma once

#include "supervisor/plan/plan.h"

/* Sets the plan's `camera`. It must come before the display and the agent are added. */
int recording_plan(struct plan *plan, const struct profile_settings *settings, struct error *err);

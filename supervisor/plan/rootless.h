/* What a plan needs on a host that has no idmapped mounts.
 *
 * There, a payload with a leased uid reads the user's files as a stranger does. That is enough for
 * most mounts. Where it is not, the payload gets the user's own uid. */
#pragma once

#include "supervisor/plan/plan.h"

/* Sets `lends_uid`, and adds notes. Does nothing for root. */
void rootless_plan(struct plan *plan, const struct profile_settings *settings);

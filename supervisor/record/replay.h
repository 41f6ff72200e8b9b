/* Brings the result of a run that is under way, or has crashed, up to date from its events. */
#pragma once

#include "base/json.h"

/* Fills in the spending, the decisions, the hosts and the duration. Events do not have what the
 * payload used, nor how often each host was dialled: each counts once, with no bytes. */
int replay_events(int dir, cJSON *result, struct error *err);

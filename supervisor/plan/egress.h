/* The part of a plan that says how the run is connected. */
#pragma once

#include "base/json.h"
#include "netns/listeners.h"
#include "sandbox/root/root.h"

struct egress {
	/* The run has a way out, through the gate. */
	bool gated;
	struct openings openings;
	/* What the gate is told, but for its uid and listeners. */
	cJSON *settings;
};

/* Also points the root's /etc at the gate. */
int egress_plan(struct egress *egress, const cJSON *profile, struct root *root, struct error *err);

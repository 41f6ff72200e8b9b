/* The part of a plan that says how the run is connected. */
#pragma once

#include "base/json.h"
#include "netns/listeners.h"
#include "sandbox/root.h"

struct egress {
	/* The run has a way out, through the gate. */
	bool gated;
	/* The gate ends TLS for some hosts, so it must start before the payload. */
	bool inspects;
	/* Some of those hosts use TLS, so the gate needs roots to check their certificates. */
	bool verifies;
	struct openings openings;
	/* What the gate is told, but for its uid and the roots. */
	cJSON *settings;
};

/* Also points the root's /etc at the gate. */
int egress_plan(struct egress *egress, const cJSON *profile, const cJSON *apis, bool learns,
                struct root *root, struct error *err);

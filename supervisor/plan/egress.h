/* The part of a plan that says how the run is connected. */
#pragma once

#include "sandbox/spec.h"
#include "supervisor/profile/settings.h"

struct egress {
	/* The run has a way out, through the gate. */
	bool gated;
	/* The gate ends TLS for some hosts, so it must start before the payload. */
	bool inspects;
	/* Some of those hosts use TLS, so the gate needs roots to check their certificates. */
	bool verifies;
	/* What the gate is told, but for the roots that it trusts and what it redacts. */
	cJSON *settings;
};

/* `apis` is from api_keys_describe. A gated run also gets its listeners' ports, and an /etc that
 * points at the gate, in `sandbox`. */
int egress_plan(struct egress *egress, const struct profile_settings *settings, const cJSON *apis,
                bool learns, struct sandbox_spec *sandbox, struct error *err);

/* The part of that which has the gate's rules and limits. */
int egress_plan_gate(struct egress *egress, const struct profile_settings *settings,
                     const cJSON *apis, struct error *err);

/* The command, the variables and the agent's task as one text, which may name hosts and ports. */
char *egress_task_text(const struct profile_settings *settings);

/* The bundled agent: its files, and its settings at /run/agent.json. */
#pragma once

#include "supervisor/plan/mounts.h"

/* Refuses a task that lacks something, or whose start the rules do not allow. */
int agent_add(struct mounts *mounts, const struct profile_settings *profile, struct error *err);

/* The names of the keys that a task needs and `agent` lacks. */
struct list agent_missing_keys(const struct agent_settings *agent);

/* The bundled agent: its files, and its settings at /run/agent.json. */
#pragma once

#include "supervisor/plan/mounts.h"

/* Refuses a task that lacks something, or whose start the rules do not allow. */
int agent_add(struct mounts *mounts, const cJSON *profile, struct error *err);

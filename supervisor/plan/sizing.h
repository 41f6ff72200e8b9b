/* Shows the payload its own limits, where Java, Node, Go and the C library look for them. Without
 * that they size their heaps and thread pools by the host, and are killed for memory. */
#pragma once

#include "supervisor/plan/plan.h"

/* The payload's cgroups are mounted read-only, and nothing above them shows. */
void sizing_add(struct plan *plan, const struct cgroup *cgroup);

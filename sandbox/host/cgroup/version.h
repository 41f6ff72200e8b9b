/* What differs between cgroup v1 and v2. Only cgroup.c calls these. */
#pragma once

#include "sandbox/host/cgroup/hierarchy.h"

int v1_choose(struct cgroup *cgroup, const struct hierarchies *found, const char *parent,
              const char *name, struct error *err);
/* A new cpuset has no processors. It gets its parent's, unless the tree has no files for them. */
int v1_fill_cpuset(struct cgroup_group *group, struct error *err);
int v1_limit(const struct cgroup_group *group, const struct resource_limits *limits,
             struct error *err);
int v1_watch_oom(const char *directory, int *fd, struct error *err);

int v2_choose(struct cgroup *cgroup, const struct hierarchies *found, const char *parent,
              const char *name, struct error *err);
/* Turns the controllers on for the groups, once their directories exist. */
int v2_enable(const struct cgroup *cgroup, struct error *err);
int v2_limit(const struct cgroup_group *group, const struct resource_limits *limits,
             struct error *err);
/* Undoes v2_enable in a borrowed cgroup, once the payload's and helpers' groups are gone. */
void v2_give_back(const char *borrowed, const char *top);

/* v2: the run's top directory comes first in the list, and this leaf second. */
#define V2_SUPERVISOR_LEAF "supervisor"

/* Where each cgroup tree is mounted, and where in it this process is. */
#pragma once

#include "sandbox/host/cgroup/cgroup.h"

/* Both are NULL for a tree that is not mounted. */
struct hierarchy {
	char *mount;
	char *own;
};

struct hierarchies {
	struct hierarchy tree[CGROUP_TREES];
};

#define AUTO_HIERARCHIES AUTO(hierarchy_free)

extern const char *const hierarchy_names[CGROUP_TREES];

/* From the texts of /proc/self/cgroup and /proc/self/mountinfo. */
struct hierarchies hierarchy_parse(const char *membership, const char *mounts);
int hierarchy_read(struct hierarchies *found, struct error *err);

/* The directory for a cgroup given by its path in the tree, or by its full path. */
char *hierarchy_locate(const struct hierarchies *found, enum cgroup_tree tree, const char *cgroup);

/* 1 if a controller that holds a limit has a tree of its own, and otherwise 2. */
static inline int hierarchy_version(const struct hierarchies *found)
{
	const struct hierarchy *tree = found->tree;
	return tree[CGROUP_MEMORY].own || tree[CGROUP_CPU].own || tree[CGROUP_PIDS].own ? 1 : 2;
}

void hierarchy_free(struct hierarchies *found);

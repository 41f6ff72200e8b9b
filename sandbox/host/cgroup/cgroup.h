/* A run's control groups, the same on cgroup v2, v1 and hybrid hosts: one group for the payload,
 * and beside it one for the helpers and one for checks. leaf.h adds groups beneath the payload's.
 * Choose the names, write them down, and only then create them, so that a sweep can find whatever a
 * crash leaves. */
#pragma once

#include "base/child.h"
#include "base/error.h"
#include "base/list.h"
#include "sandbox/resources.h"

#include <stdint.h>
#include <sys/types.h>

/* On v2 these are all one tree. On v1, CPU time comes from CGROUP_UNIFIED where the host is
 * hybrid, and otherwise from CGROUP_CPUACCT. Java reads its limits only if it has groups in that
 * tree and in CGROUP_CPUSET too. */
enum cgroup_tree {
	CGROUP_MEMORY,
	CGROUP_CPU,
	CGROUP_PIDS,
	CGROUP_CPUACCT,
	CGROUP_CPUSET,
	CGROUP_UNIFIED,
	CGROUP_TREES
};

/* A group's directory in each tree, or NULL where it has none. */
struct cgroup_group {
	const char *path[CGROUP_TREES];
};

struct cgroup_request {
	char *name;
	/* These may be NULL. `waived` is "cpu" or "pids": a controller that the run does without.
	 */
	char *parent, *waived;
};

struct cgroup {
	int version;
	/* The tree of the waived controller, in which the groups have no path; or CGROUP_TREES. */
	enum cgroup_tree waived;
	/* Every directory to make, parents first. The groups point into it. */
	struct list directories;
	struct cgroup_group payload;
	struct cgroup_group helpers;
	/* Made on first use. Its directories are the last of the list, from `first_of_checks`. */
	struct cgroup_group checks;
	size_t first_of_checks;
	/* v2: the caller's cgroup, if the front and the monitor must step out of it to nest the run
	 * there. */
	char *borrowed;
};

#define CGROUP_LEAF_PREFIX "command-"

/* The descriptors through which a new process joins a group. */
struct cgroup_fds {
	int fds[CGROUP_TREES];
};

#define CGROUP_FDS_NONE ((struct cgroup_fds){{-1, -1, -1, -1, -1, -1}})
#define AUTO_CGROUP_FDS AUTO(cgroup_close_fds)

/* Creates nothing. */
int cgroup_choose(struct cgroup *cgroup, const struct cgroup_request *request, struct error *err);

/* Makes the payload's and the helpers' group, sets their limits and reads them back. */
int cgroup_create(struct cgroup *cgroup, const struct resource_limits *limits, struct error *err);

/* Makes the group for checks if need be, and sets its limits. */
int cgroup_limit_checks(struct cgroup *cgroup, const struct resource_limits *limits,
                        struct error *err);

/* Gives the helpers `extra` bytes of memory beyond what they need for themselves. */
int cgroup_limit_helpers(const struct cgroup *cgroup, uint64_t extra, struct error *err);

uint64_t cgroup_count_oom_kills(const struct cgroup *cgroup, const struct cgroup_group *group);
struct resource_usage cgroup_read_usage(const struct cgroup *cgroup);

/* Adds to the wait status of a helper whether the helpers' memory limit has killed it. */
struct child_end cgroup_explain_end(const struct cgroup *cgroup, int status);

/* Only through the unified tree: under the v1 freezer, a process would outlive SIGKILL. */
int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err);

/* On v1, where an OOM kills one process only, stores a descriptor that becomes readable shortly
 * before such a kill. On v2 the kernel kills the whole group, and this stores -1. */
int cgroup_watch_oom(const struct cgroup *cgroup, int *fd, struct error *err);

/* Removes what exists of `directories`, waiting for processes that are still dying, and gives
 * `borrowed` (which may be NULL) back as it was. */
int cgroup_remove(const struct list *directories, const char *borrowed, struct error *err);

int cgroup_open_fds(const struct cgroup_group *group, struct cgroup_fds *cgroup_fds,
                    struct error *err);
void cgroup_close_fds(struct cgroup_fds *cgroup_fds);

/* Like fork, with the CLONE_ `flags`; `cgroup_fds` and `pidfd` may be NULL. With `cgroup_fds`, the
 * child calls cgroup_enter before anything else. */
pid_t cgroup_fork(const struct cgroup_fds *cgroup_fds, uint64_t flags, int *pidfd);
int cgroup_enter(const struct cgroup_fds *cgroup_fds, struct error *err);

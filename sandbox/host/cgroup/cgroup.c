#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "sandbox/host/cgroup/control.h"
#include "sandbox/host/cgroup/version.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REMOVAL_TIMEOUT_MS = 5000, FREEZING_TIMEOUT_MS = 200 };

/* What a payload can make the helpers use. Their own bounds on memory come first. */
static const struct resource_limits helper_limits = {.memory = 512 * MIB, .pids = 256, .cpus = 1};

int cgroup_choose(struct cgroup *cgroup, const struct cgroup_request *request, struct error *err)
{
	AUTO_HIERARCHIES struct hierarchies found = {0};
	TRY(hierarchy_read(&found, err));
	cgroup->version = hierarchy_version(&found);
	cgroup->waived = CGROUP_TREES;
	for (enum cgroup_tree tree = CGROUP_CPU; request->waived && tree <= CGROUP_PIDS; tree++)
		if (strcmp(request->waived, hierarchy_names[tree]) == 0)
			cgroup->waived = tree;
	if (cgroup->version == 1)
		return v1_choose(cgroup, &found, request->parent, request->name, err);
	if (!found.tree[CGROUP_UNIFIED].own)
		return error_set(err, ENOTSUP,
		                 "no cgroup filesystem is mounted, so no limit can be set; mount "
		                 "cgroup2 on /sys/fs/cgroup");
	return v2_choose(cgroup, &found, request->parent, request->name, err);
}

static int make_directories(const struct list *directories, size_t from, size_t to,
                            struct error *err)
{
	for (size_t i = from; i < to; i++) {
		if (mkdir(directories->items[i], 0755) == 0)
			continue;
		error_fill(err, 0, "cannot make the cgroup %s", directories->items[i]);
		return error_remedy(err, "Paddock needs a writable cgroup filesystem");
	}
	return 0;
}

static int limit_group(int version, const struct cgroup_group *group, struct resource_limits limits,
                       struct error *err)
{
	/* The kernel rounds down as well, and the value must read back the same. */
	limits.memory -= limits.memory % (uint64_t)getpagesize();
	if (!group->path[CGROUP_CPU])
		limits.cpus = 0;
	if (group->path[CGROUP_PIDS])
		TRY(control_set(group->path[CGROUP_PIDS], "pids.max", limits.pids, err));
	return version == 1 ? v1_limit(group, &limits, err) : v2_limit(group, &limits, err);
}

int cgroup_create(struct cgroup *cgroup, const struct resource_limits *limits, struct error *err)
{
	int result = make_directories(&cgroup->directories, 0, cgroup->first_of_checks, err);
	/* Left by a run whose lease was deleted by hand. A group in use cannot be removed. */
	if (result == -EEXIST && cgroup_remove(&cgroup->directories, NULL, err) == 0)
		result = make_directories(&cgroup->directories, 0, cgroup->first_of_checks, err);
	TRY(result);
	if (cgroup->version == 2)
		TRY(v2_enable(cgroup, err));
	else
		TRY(v1_fill_cpuset(&cgroup->payload, err));
	TRY(limit_group(cgroup->version, &cgroup->payload, *limits, err));
	return cgroup_limit_helpers(cgroup, 0, err);
}

int cgroup_limit_checks(struct cgroup *cgroup, const struct resource_limits *limits,
                        struct error *err)
{
	const struct list *directories = &cgroup->directories;
	if (cgroup->first_of_checks < directories->count) {
		TRY(make_directories(directories, cgroup->first_of_checks, directories->count,
		                     err));
		cgroup->first_of_checks = directories->count;
		if (cgroup->version == 1)
			TRY(v1_fill_cpuset(&cgroup->checks, err));
	}
	return limit_group(cgroup->version, &cgroup->checks, *limits, err);
}

int cgroup_limit_helpers(const struct cgroup *cgroup, uint64_t extra, struct error *err)
{
	struct resource_limits limits = helper_limits;
	limits.memory += extra;
	return limit_group(cgroup->version, &cgroup->helpers, limits, err);
}

uint64_t cgroup_count_oom_kills(const struct cgroup *cgroup, const struct cgroup_group *group)
{
	return control_number(group->path[CGROUP_MEMORY],
	                      cgroup->version == 1 ? "memory.oom_control" : "memory.events",
	                      "oom_kill");
}

struct child_end cgroup_explain_end(const struct cgroup *cgroup, int status)
{
	bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
	return (struct child_end){status,
	                          was_killed && cgroup_count_oom_kills(cgroup, &cgroup->helpers)};
}

struct resource_usage cgroup_read_usage(const struct cgroup *cgroup)
{
	const char *const *path = cgroup->payload.path;
	bool v1 = cgroup->version == 1;
	struct resource_usage usage = {
		.memory_peak =
			control_number(path[CGROUP_MEMORY],
	                               v1 ? "memory.max_usage_in_bytes" : "memory.peak", NULL),
		.memory_now = control_number(path[CGROUP_MEMORY],
	                                     v1 ? "memory.usage_in_bytes" : "memory.current", NULL),
		.oom_kills = cgroup_count_oom_kills(cgroup, &cgroup->payload),
	};
	if (path[CGROUP_PIDS]) {
		usage.pids_peak = control_number(path[CGROUP_PIDS], "pids.peak", NULL);
		usage.refused_forks = control_number(path[CGROUP_PIDS], "pids.events", "max");
	}
	if (path[CGROUP_UNIFIED])
		usage.cpu_ms =
			control_number(path[CGROUP_UNIFIED], "cpu.stat", "usage_usec") / 1000;
	else if (path[CGROUP_CPUACCT])
		usage.cpu_ms =
			control_number(path[CGROUP_CPUACCT], "cpuacct.usage", NULL) / 1000000;
	return usage;
}

int cgroup_freeze(const struct cgroup *cgroup, bool frozen, struct error *err)
{
	const char *directory = cgroup->payload.path[CGROUP_UNIFIED];
	if (!directory)
		return error_set(err, ENOTSUP,
		                 "pausing needs cgroup v2, or a hybrid host's unified tree");
	TRY(control_set(directory, "cgroup.freeze", frozen, err));
	for (int waited = 0; frozen && waited < FREEZING_TIMEOUT_MS &&
	                     !control_number(directory, "cgroup.events", "frozen");
	     waited++)
		clock_sleep_ms(1);
	return 0;
}

int cgroup_watch_oom(const struct cgroup *cgroup, int *fd, struct error *err)
{
	*fd = -1;
	return cgroup->version == 1 ? v1_watch_oom(cgroup->payload.path[CGROUP_MEMORY], fd, err)
	                            : 0;
}

static void remove_leaves(const char *directory)
{
	AUTO_CLOSE int group = open(directory, O_PATH | O_CLOEXEC);
	AUTO_LIST struct list names = {0};
	file_list(group, ".", &names);
	EACH (name, names)
		if (strstr(*name, CGROUP_LEAF_PREFIX) == *name)
			unlinkat(group, *name, AT_REMOVEDIR);
}

int cgroup_remove(const struct list *directories, const char *borrowed, struct error *err)
{
	uint64_t deadline = clock_monotonic_ms() + REMOVAL_TIMEOUT_MS;
	for (size_t i = directories->count; i-- > 0;) {
		if (borrowed && i == 1)
			v2_give_back(borrowed, directories->items[0]);
		while (rmdir(directories->items[i]) < 0 && errno != ENOENT) {
			if (errno != EBUSY || clock_monotonic_ms() > deadline)
				return error_system(err, "cannot remove the cgroup %s",
				                    directories->items[i]);
			remove_leaves(directories->items[i]);
			clock_sleep_ms(1);
		}
	}
	return 0;
}

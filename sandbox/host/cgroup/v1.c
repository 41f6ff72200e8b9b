/* cgroup v1: in each tree, the groups lie directly beneath the caller's own. */
#include "base/fd.h"
#include "base/path.h"
#include "sandbox/host/cgroup/control.h"
#include "sandbox/host/cgroup/version.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Controllers may share a tree, as cpu and cpuacct usually do. */
static const char *add_directory(struct list *directories, const char *parent, const char *name,
                                 const char *suffix)
{
	AUTO_FREE char *path = mem_format("%s/%s%s", parent, name, suffix);
	for (size_t i = 0; i < directories->count; i++)
		if (strcmp(directories->items[i], path) == 0)
			return directories->items[i];
	list_add(directories, path);
	return directories->items[directories->count - 1];
}

/* A container may be given some trees to write in, and not others. */
static bool is_unwritable(const char *directory)
{
	return access(directory, W_OK) < 0 &&
	       (errno == EROFS || errno == EACCES || errno == ENOENT);
}

/* The parent in a tree that holds no limit, or NULL. Root needs the unified tree if there is one.
 */
static char *choose_extra(const struct hierarchies *found, enum cgroup_tree tree,
                          const char *parent)
{
	const char *own = found->tree[tree].own;
	if (!is_unwritable(own) || (tree == CGROUP_UNIFIED && !host_current()->is_rootless))
		return mem_strdup(own);
	AUTO_FREE char *named =
		parent && tree == CGROUP_CPUACCT ? hierarchy_locate(found, tree, parent) : NULL;
	return named && !is_unwritable(named) ? mem_take(&named) : NULL;
}

/* The group for checks lies beside the payload's, in each tree that has one. */
static void add_checks(struct cgroup *cgroup, const char *name)
{
	cgroup->first_of_checks = cgroup->directories.count;
	for (enum cgroup_tree tree = 0; tree < CGROUP_TREES; tree++) {
		if (!cgroup->payload.path[tree])
			continue;
		AUTO_FREE char *parent = path_parent(cgroup->payload.path[tree]);
		cgroup->checks.path[tree] =
			add_directory(&cgroup->directories, parent, name, "-checks");
	}
}

int v1_choose(struct cgroup *cgroup, const struct hierarchies *found, const char *parent,
              const char *name, struct error *err)
{
	for (enum cgroup_tree tree = 0; tree <= CGROUP_PIDS; tree++) {
		if (tree == cgroup->waived)
			continue;
		if (!found->tree[tree].own)
			return error_set(err, ENOTSUP,
			                 "the %s cgroup controller is not mounted; mount it under "
			                 "/sys/fs/cgroup, or boot with cgroup v2",
			                 hierarchy_names[tree]);
		AUTO_FREE char *place = parent ? hierarchy_locate(found, tree, parent)
		                               : mem_strdup(found->tree[tree].own);
		if (parent && !control_exists(place, "tasks"))
			return error_set(err, ENOENT,
			                 "the cgroup parent %s does not exist; create it first",
			                 place);
		cgroup->payload.path[tree] = add_directory(&cgroup->directories, place, name, "");
		cgroup->helpers.path[tree] =
			add_directory(&cgroup->directories, place, name, "-helpers");
	}
	/* These trees hold no limit, so a run can do without them. */
	for (enum cgroup_tree tree = CGROUP_PIDS + 1; tree < CGROUP_TREES; tree++) {
		const struct hierarchy *extra = &found->tree[tree];
		for (enum cgroup_tree other = 0; extra->own && other < tree; other++)
			if (found->tree[other].own &&
			    strcmp(extra->mount, found->tree[other].mount) == 0)
				cgroup->payload.path[tree] = cgroup->payload.path[other];
		AUTO_FREE char *place = extra->own ? choose_extra(found, tree, parent) : NULL;
		if (place && !cgroup->payload.path[tree])
			cgroup->payload.path[tree] =
				add_directory(&cgroup->directories, place, name, "");
	}
	add_checks(cgroup, name);
	return 0;
}

int v1_fill_cpuset(struct cgroup_group *group, struct error *err)
{
	static const char *const copied[] = {"cpuset.cpus", "cpuset.mems"};
	const char *directory = group->path[CGROUP_CPUSET];
	if (!directory)
		return 0;
	/* The parent balances the load, and the kernel need not rebuild its scheduling domains. */
	AUTO_FREE char *parent = path_parent(directory);
	if (control_number(parent, "cpuset.sched_load_balance", NULL))
		control_write(directory, "cpuset.sched_load_balance", "0");
	for (size_t i = 0; i < COUNT_OF(copied); i++) {
		AUTO_LIST struct list value = {0};
		TRY(control_read(parent, copied[i], &value, err));
		if (!value.count)
			group->path[CGROUP_CPUSET] = NULL;
		else if (control_write(directory, copied[i], value.items[0]) < 0)
			return error_system(err, "cannot set %s/%s", directory, copied[i]);
	}
	return 0;
}

static int limit_memory(const char *directory, uint64_t bytes, struct error *err)
{
	int result = control_set(directory, "memory.limit_in_bytes", bytes, err);
	/* The limit may not exceed the one that includes swap, so that one is raised first. */
	if (result == -EINVAL &&
	    control_set(directory, "memory.memsw.limit_in_bytes", bytes, err) == 0)
		result = control_set(directory, "memory.limit_in_bytes", bytes, err);
	TRY(result);
	/* This setting is inherited, and would make a hog hang at its limit. */
	if (control_write(directory, "memory.oom_control", "0") < 0)
		return error_system(err, "cannot turn on the OOM killer in %s", directory);
	/* Without swap accounting, a group with no swappiness still never swaps at its limit. */
	return control_exists(directory, "memory.memsw.limit_in_bytes")
	               ? control_set(directory, "memory.memsw.limit_in_bytes", bytes, err)
	               : control_set(directory, "memory.swappiness", 0, err);
}

/* The quota of the nearest ancestor that has one, in our period; 0 if none has. */
static uint64_t inherited_quota(const char *directory)
{
	AUTO_FREE char *parent = path_parent(directory);
	uint64_t period = control_number(parent, "cpu.cfs_period_us", NULL);
	if (!period)
		return 0;
	uint64_t quota = control_number(parent, "cpu.cfs_quota_us", NULL);
	return quota ? quota * CONTROL_CPU_PERIOD_US / period : inherited_quota(parent);
}

/* v1 refuses a quota above an ancestor's, where v2 applies the smaller of the two. */
static int limit_cpu(const char *directory, double cpus, struct error *err)
{
	uint64_t quota = (uint64_t)(cpus * CONTROL_CPU_PERIOD_US + 0.5);
	int result = control_set(directory, "cpu.cfs_quota_us", quota, err);
	uint64_t inherited = result == -EINVAL ? inherited_quota(directory) : 0;
	if (inherited && inherited < quota)
		return control_set(directory, "cpu.cfs_quota_us", inherited, err);
	return result;
}

int v1_limit(const struct cgroup_group *group, const struct resource_limits *limits,
             struct error *err)
{
	TRY(limit_memory(group->path[CGROUP_MEMORY], limits->memory, err));
	return limits->cpus > 0 ? limit_cpu(group->path[CGROUP_CPU], limits->cpus, err) : 0;
}

int v1_watch_oom(const char *directory, int *fd, struct error *err)
{
	AUTO_FREE char *path = path_join(directory, "memory.oom_control");
	AUTO_CLOSE int control = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int event = control < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	AUTO_FREE char *request = mem_format("%d %d", event, control);
	if (event < 0 || control_write(directory, "cgroup.event_control", request) < 0)
		return error_system(err, "cannot watch %s", path);
	*fd = fd_take(&event);
	return 0;
}

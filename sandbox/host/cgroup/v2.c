/* cgroup v2: PARENT/NAME/{payload,helpers,checks}. NAME itself has the controllers on for its
 * children, and so nobody can turn them off further up, as `systemctl daemon-reload` tries to. */
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sandbox/host/cgroup/control.h"
#include "sandbox/host/cgroup/version.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ALL_OFF "-memory -cpu -pids"

/* What decides whether a run's cgroup can lie beneath this one. */
struct candidate {
	char *path;
	/* A controller that it may lack, or CGROUP_TREES. */
	enum cgroup_tree waived;
	/* The first of our controllers that it lacks, or NULL. */
	const char *missing;
	bool holds_only_us;
	/* A cgroup other than the root cannot both hold processes and pass controllers on. */
	bool is_occupied;
};

static void free_candidate(struct candidate *candidate)
{
	mem_release(&candidate->path);
}

/* This process is the monitor, and its parent is the front. */
static bool is_only_us(const struct list *members)
{
	EACH (member, *members) {
		long pid = strtol(*member, NULL, 10);
		if (pid != getpid() && pid != getppid())
			return false;
	}
	return members->count > 0;
}

/* Moves the front and the monitor, if they are alone in `from`. */
static int move_us(const char *from, const char *to)
{
	AUTO_LIST struct list members = {0};
	TRY(control_read(from, "cgroup.procs", &members, &(struct error){0}));
	if (!is_only_us(&members))
		return -(errno = EBUSY);
	EACH (member, members)
		TRY(control_write(to, "cgroup.procs", *member));
	return 0;
}

static int examine(const char *path, struct candidate *candidate, struct error *err)
{
	AUTO_LIST struct list controllers = {0};
	AUTO_LIST struct list members = {0};
	TRY(control_read(path, "cgroup.controllers", &controllers, err));
	if (control_exists(path, "cgroup.type"))
		TRY(control_read(path, "cgroup.procs", &members, err));
	free_candidate(candidate);
	*candidate = (struct candidate){.path = mem_strdup(path),
	                                .waived = candidate->waived,
	                                .holds_only_us = is_only_us(&members),
	                                .is_occupied = members.count > 0};
	for (enum cgroup_tree tree = 0; tree <= CGROUP_PIDS && !candidate->missing; tree++)
		if (tree != candidate->waived && !list_has(&controllers, hierarchy_names[tree]))
			candidate->missing = hierarchy_names[tree];
	return 0;
}

/* systemd marks the cgroup of each unit with "invocation_id", and one that it leaves to the unit
 * with "delegate". */
static int read_mark(const char *directory, const char *mark, bool *found, struct error *err)
{
	static const char *const spaces[] = {"trusted", "user"};
	*found = false;
	for (size_t i = 0; i < COUNT_OF(spaces) && !*found; i++) {
		AUTO_FREE char *name = mem_format("%s.%s", spaces[i], mark);
		ssize_t size = getxattr(directory, name, NULL, 0);
		if (size < 0 && errno != ENODATA && errno != ENOTSUP)
			return error_system(err, "cannot read %s of %s", name, directory);
		*found = size > 0;
	}
	return 0;
}

/* The caller's cgroup; else the delegated one that the caller has moved to a leaf of; else the
 * top of the tree, where the caller's own limits no longer hold. */
static int find_parent(const struct hierarchy *tree, struct candidate *parent, struct error *err)
{
	bool is_unit = false, delegated = false;
	TRY(examine(tree->own, parent, err));
	if (parent->holds_only_us && !parent->missing) {
		TRY(read_mark(tree->own, "invocation_id", &is_unit, err));
		TRY(read_mark(tree->own, "delegate", &delegated, err));
		if (delegated || !is_unit)
			return 0;
	}
	AUTO_FREE char *above = path_parent(tree->own);
	if (path_within(above, tree->mount))
		TRY(read_mark(above, "delegate", &delegated, err));
	if (delegated) {
		TRY(examine(above, parent, err));
		if (!parent->is_occupied && !parent->missing)
			return 0;
	}
	return examine(tree->mount, parent, err);
}

static int check_parent(const struct candidate *parent, struct error *err)
{
	if (parent->missing && !control_exists(parent->path, "cgroup.controllers"))
		return error_set(err, ENOENT,
		                 "the cgroup parent %s does not exist; create it first",
		                 parent->path);
	if (parent->missing)
		return error_set(err, ENOTSUP,
		                 "the %s controller is not available in %s; enable it in the "
		                 "cgroup above, or name another with --cgroup-parent",
		                 parent->missing, parent->path);
	if (parent->is_occupied && !parent->holds_only_us)
		return error_set(
			err, EBUSY,
			"%s holds other processes, so no limit can be set beneath it; name "
			"an empty cgroup with --cgroup-parent",
			parent->path);
	return 0;
}

static struct cgroup_group add_group(struct cgroup *cgroup, const char *name)
{
	struct list *directories = &cgroup->directories;
	struct cgroup_group group = {0};
	list_format(directories, "%s/%s", directories->items[0], name);
	for (enum cgroup_tree tree = 0; tree < CGROUP_TREES; tree++)
		group.path[tree] =
			tree == cgroup->waived ? NULL : directories->items[directories->count - 1];
	return group;
}

int v2_choose(struct cgroup *cgroup, const struct hierarchies *found, const char *parent,
              const char *name, struct error *err)
{
	const struct hierarchy *tree = &found->tree[CGROUP_UNIFIED];
	AUTO_FREE char *named = parent ? hierarchy_locate(found, CGROUP_UNIFIED, parent) : NULL;
	AUTO(free_candidate) struct candidate place = {.waived = cgroup->waived};
	TRY(named ? examine(named, &place, err) : find_parent(tree, &place, err));
	TRY(check_parent(&place, err));
	list_format(&cgroup->directories, "%s/%s", place.path, name);
	if (place.holds_only_us) {
		add_group(cgroup, V2_SUPERVISOR_LEAF);
		cgroup->borrowed = mem_take(&place.path);
	}
	cgroup->helpers = add_group(cgroup, "helpers");
	cgroup->payload = add_group(cgroup, "payload");
	cgroup->first_of_checks = cgroup->directories.count;
	cgroup->checks = add_group(cgroup, "checks");
	return 0;
}

int v2_enable(const struct cgroup *cgroup, struct error *err)
{
	const char *top = cgroup->directories.items[0];
	AUTO_FREE char *parent = path_parent(top);
	AUTO_FREE char *on = mem_format("+memory%s%s", cgroup->waived == CGROUP_CPU ? "" : " +cpu",
	                                cgroup->waived == CGROUP_PIDS ? "" : " +pids");
	if (cgroup->borrowed && move_us(cgroup->borrowed, cgroup->directories.items[1]) < 0)
		return error_system(err, "cannot move into %s", cgroup->directories.items[1]);
	/* systemd may turn one off again between the two writes. */
	for (int tries = 0; control_write(top, "cgroup.subtree_control", on) < 0; tries++)
		if (errno != ENOENT || tries == 5 ||
		    control_write(parent, "cgroup.subtree_control", on) < 0)
			return error_system(err, "cannot turn on memory, cpu and pids in %s",
			                    parent);
	return 0;
}

/* A kernel that is built without swap has no such file. */
static bool host_may_swap(void)
{
	AUTO_BUFFER struct buffer areas = {0};
	if (file_read(AT_FDCWD, "/proc/swaps", MIB, &areas) < 0)
		return errno != ENOENT;
	return strstr(buffer_text(&areas), "\n/");
}

int v2_limit(const struct cgroup_group *group, const struct resource_limits *limits,
             struct error *err)
{
	const char *directory = group->path[CGROUP_UNIFIED];
	TRY(control_set(directory, "memory.max", limits->memory, err));
	TRY(control_set(directory, "memory.oom.group", 1, err));
	if (control_set(directory, "memory.swap.max", 0, err) < 0 &&
	    (err->code != ENOENT || host_may_swap()))
		return error_remedy(err, "boot with swapaccount=1, or turn swap off");
	uint64_t quota = (uint64_t)(limits->cpus * CONTROL_CPU_PERIOD_US + 0.5);
	return quota ? control_set(directory, "cpu.max", quota, err) : 0;
}

void v2_give_back(const char *borrowed, const char *top)
{
	AUTO_FREE char *leaf = path_join(top, V2_SUPERVISOR_LEAF);
	if (control_write(top, "cgroup.subtree_control", ALL_OFF) < 0)
		return;
	control_write(borrowed, "cgroup.subtree_control", ALL_OFF);
	move_us(leaf, borrowed);
}

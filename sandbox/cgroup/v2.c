/* cgroup v2: PARENT/NAME/{payload,helpers}. NAME itself has the controllers on for its children,
 * and so nobody can turn them off further up, as `systemctl daemon-reload` tries to. */
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "sandbox/cgroup/control.h"
#include "sandbox/cgroup/version.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ALL_ON "+memory +cpu +pids"
#define ALL_OFF "-memory -cpu -pids"

/* The first of our controllers that the file does not list, or NULL. */
static const char *missing_controller(const char *directory, const char *name)
{
	AUTO_LIST struct list listed = control_words(directory, name);
	for (enum cgroup_tree tree = 0; tree <= CGROUP_PIDS; tree++)
		if (!list_has(&listed, hierarchy_names[tree]))
			return hierarchy_names[tree];
	return NULL;
}

static bool has_mark(const char *directory, const char *name)
{
	return getxattr(directory, name, NULL, 0) > 0;
}

static bool is_delegated(const char *directory)
{
	return has_mark(directory, "trusted.delegate") || has_mark(directory, "user.delegate");
}

/* systemd marks the cgroup of each unit, and keeps what is beneath unless it has delegated that. */
static bool belongs_to_systemd(const char *directory)
{
	return !is_delegated(directory) && (has_mark(directory, "trusted.invocation_id") ||
	                                    has_mark(directory, "user.invocation_id"));
}

static bool holds_only_us(const char *directory)
{
	AUTO_LIST struct list members = control_words(directory, "cgroup.procs");
	return members.count == 1 && strtol(members.items[0], NULL, 10) == getpid();
}

/* A cgroup other than the root cannot both hold processes and give its children controllers. */
static bool can_have_limited_children(const char *directory)
{
	AUTO_LIST struct list members = control_words(directory, "cgroup.procs");
	return !members.count || !control_exists(directory, "cgroup.type");
}

/* The caller's cgroup; else the delegated one that the caller has moved to a leaf of; else the
 * top of the tree. */
static char *nearest_parent(const struct hierarchy *tree)
{
	if (holds_only_us(tree->own) && !belongs_to_systemd(tree->own) &&
	    !missing_controller(tree->own, "cgroup.controllers"))
		return mem_strdup(tree->own);
	AUTO_FREE char *above = path_parent(tree->own);
	if (path_within(above, tree->mount) && is_delegated(above) &&
	    can_have_limited_children(above) && !missing_controller(above, "cgroup.controllers"))
		return mem_take(&above);
	return mem_strdup(tree->mount);
}

static int check_parent(const char *place, bool borrowed, struct error *err)
{
	if (!control_exists(place, "cgroup.controllers"))
		return error_set(err, ENOENT,
		                 "the cgroup parent %s does not exist; create it first", place);
	const char *missing = missing_controller(place, "cgroup.controllers");
	if (missing)
		return error_set(err, ENOTSUP,
		                 "the %s controller is not available in %s; enable it in the "
		                 "cgroup above, or name another with --cgroup-parent",
		                 missing, place);
	if (!borrowed && !can_have_limited_children(place))
		return error_set(
			err, EBUSY,
			"%s holds other processes, so no limit can be set beneath it; name "
			"an empty cgroup with --cgroup-parent",
			place);
	return 0;
}

static struct cgroup_group add_group(struct list *directories, const char *name)
{
	struct cgroup_group group = {0};
	list_format(directories, "%s/%s", directories->items[0], name);
	for (enum cgroup_tree tree = 0; tree < CGROUP_TREES; tree++)
		group.path[tree] = directories->items[directories->count - 1];
	return group;
}

int v2_choose(struct cgroup *cgroup, const struct hierarchies *found, const char *parent,
              const char *name, struct error *err)
{
	const struct hierarchy *tree = &found->tree[CGROUP_UNIFIED];
	AUTO_FREE char *place =
		parent ? hierarchy_locate(found, CGROUP_UNIFIED, parent) : nearest_parent(tree);
	bool borrowed = holds_only_us(place) && control_exists(place, "cgroup.type");
	TRY(check_parent(place, borrowed, err));
	list_format(&cgroup->directories, "%s/%s", place, name);
	if (borrowed) {
		add_group(&cgroup->directories, V2_SUPERVISOR_LEAF);
		cgroup->borrowed = mem_take(&place);
	}
	cgroup->helpers = add_group(&cgroup->directories, "helpers");
	cgroup->payload = add_group(&cgroup->directories, "payload");
	return 0;
}

int v2_enable(const struct cgroup *cgroup, struct error *err)
{
	const char *top = cgroup->directories.items[0];
	AUTO_FREE char *parent = path_parent(top);
	if (cgroup->borrowed &&
	    control_write(cgroup->directories.items[1], "cgroup.procs", "0") < 0)
		return error_system(err, "cannot move into %s", cgroup->directories.items[1]);
	/* systemd may turn one off again between the two writes. */
	for (int tries = 0; control_write(top, "cgroup.subtree_control", ALL_ON) < 0; tries++)
		if (errno != ENOENT || tries == 5 ||
		    control_write(parent, "cgroup.subtree_control", ALL_ON) < 0)
			return error_system(err, "cannot turn on memory, cpu and pids in %s",
			                    parent);
	return 0;
}

static bool host_has_swap(void)
{
	AUTO_BUFFER struct buffer areas = {0};
	file_read(AT_FDCWD, "/proc/swaps", MIB, &areas);
	return strstr(buffer_text(&areas), "\n/");
}

int v2_limit(const struct cgroup_group *group, const struct cgroup_limits *limits,
             struct error *err)
{
	const char *directory = group->path[CGROUP_UNIFIED];
	TRY(control_set(directory, "memory.max", limits->memory, err));
	TRY(control_set(directory, "memory.oom.group", 1, err));
	if (control_set(directory, "memory.swap.max", 0, err) < 0 &&
	    (err->code != ENOENT || host_has_swap()))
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
	if (holds_only_us(leaf))
		control_write(borrowed, "cgroup.procs", "0");
}

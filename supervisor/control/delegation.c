#include "supervisor/control/delegation.h"

#include "base/file.h"
#include "base/path.h"
#include "sandbox/host/cgroup/control.h"
#include "sandbox/host/cgroup/hierarchy.h"
#include "sandbox/host/host.h"
#include "supervisor/caller/mode.h"
#include "supervisor/control/scope.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* A reload alone may not reach a manager that is running. Setting a weight to its default does. */
#define DELEGATE_TO_MANAGERS \
	"sudo mkdir -p /etc/systemd/system/user@.service.d && " \
	"printf '[Service]\\nDelegate=cpu memory pids\\n' | " \
	"sudo tee /etc/systemd/system/user@.service.d/paddock.conf && " \
	"sudo systemctl daemon-reload && " \
	"sudo systemctl set-property --runtime user@$(id -u).service CPUWeight=100 && " \
	"systemctl --user daemon-reexec"

static bool is_writable(const char *path)
{
	return access(path, W_OK) == 0;
}

/* The cgroup that root is told to delegate, where systemd does not. It is at the top of a tree. */
static char *usual_name(void)
{
	return mem_format("/delegated-%u", mode_user());
}

/* Returns whether the run may do without that controller. */
static bool waive(struct delegation *found, const char *waivable, enum cgroup_tree tree)
{
	if (!waivable || strcmp(waivable, hierarchy_names[tree]) != 0)
		return false;
	mem_release(&found->waived);
	found->waived = mem_strdup(waivable);
	return true;
}

static int offer_waiver(enum cgroup_tree tree, struct error *err)
{
	if (tree == CGROUP_MEMORY)
		return error_result(err);
	return error_remedy(err, "or give --waive %s to run without that limit",
	                    hierarchy_names[tree]);
}

/* The first tree in which no group can be made beneath `parent`, or CGROUP_TREES. */
static enum cgroup_tree find_closed_tree(const struct hierarchies *trees, const char *parent,
                                         const char *waivable, struct delegation *found)
{
	mem_release(&found->waived);
	for (enum cgroup_tree tree = 0; tree <= CGROUP_PIDS; tree++) {
		const char *own = trees->tree[tree].own;
		AUTO_FREE char *named =
			own && parent ? hierarchy_locate(trees, tree, parent) : NULL;
		bool is_open = own && is_writable(named ? named : own);
		if (is_open || waive(found, waivable, tree))
			continue;
		/* A tree that is not mounted has no `own`, and is left for the monitor to refuse.
		 */
		if (own)
			return tree;
	}
	return CGROUP_TREES;
}

static int find_in_v1(const struct hierarchies *trees, const char *named, const char *waivable,
                      struct delegation *found, struct error *err)
{
	enum cgroup_tree closed = find_closed_tree(trees, named, waivable, found);
	if (closed == CGROUP_TREES)
		return 0;
	if (!named) {
		found->parent = usual_name();
		if (find_closed_tree(trees, found->parent, waivable, found) == CGROUP_TREES)
			return 0;
	}
	AUTO_BUFFER struct buffer places = {0};
	for (enum cgroup_tree tree = 0; tree <= CGROUP_CPUACCT; tree++) {
		AUTO_FREE char *place =
			trees->tree[tree].own ? hierarchy_locate(trees, tree, found->parent) : NULL;
		if (place)
			buffer_format(&places, " %s", place);
	}
	error_fill(err, EACCES,
	           "this host has cgroup v1, and its %s controller is not delegated to you; run "
	           "`sudo install -d -o %u%s`, which lasts until the next boot, or boot with "
	           "systemd.unified_cgroup_hierarchy=1",
	           hierarchy_names[closed], mode_user(), buffer_text(&places));
	if (named)
		error_prepend(err, "--cgroup-parent: %s is missing, or not yours", named);
	return offer_waiver(closed, err);
}

/* The command that turns a controller on in each cgroup above `place`, from the top. */
static char *enabling_command(const char *place, const char *controller)
{
	AUTO_BUFFER struct buffer files = {0};
	for (const char *slash = place; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *above = mem_strndup(place, (size_t)(slash - place));
		if (control_exists(above, "cgroup.subtree_control"))
			buffer_format(&files, " %s/cgroup.subtree_control", above);
	}
	return mem_format("echo +%s | sudo tee%s", controller, buffer_text(&files));
}

static int check_controllers(struct delegation *found, const char *waivable, struct error *err)
{
	AUTO_LIST struct list controllers = {0};
	TRY(control_read(found->parent, "cgroup.controllers", &controllers, err));
	for (enum cgroup_tree tree = 0; tree <= CGROUP_PIDS; tree++) {
		const char *name = hierarchy_names[tree];
		if (list_has(&controllers, name) || waive(found, waivable, tree))
			continue;
		AUTO_FREE char *remedy = found->needs_scope ? mem_strdup(DELEGATE_TO_MANAGERS)
		                                            : enabling_command(found->parent, name);
		error_fill(err, ENOTSUP, "the %s controller is not delegated to you; run `%s`",
		           name, remedy);
		return offer_waiver(tree, err);
	}
	return 0;
}

/* The kernel lets a user move a process only within a subtree that is that user's. */
static bool can_reach(const char *own, const char *place)
{
	AUTO_FREE char *above = path_parent(place);
	AUTO_FREE char *members = path_join(place, "cgroup.procs");
	return path_within(own, place) ? is_writable(members) : can_reach(own, above);
}

static int advise_delegation(const char *cause, const char *place, struct error *err)
{
	AUTO_FREE char *enabling = enabling_command(place, "memory +cpu +pids");
	return error_set(err, EACCES,
	                 "%s; run `sudo mkdir -p %s/shell && %s && sudo chown -R %u %s && echo $$ "
	                 "| sudo tee %s/shell/cgroup.procs`, which moves your shell there",
	                 cause, place, enabling, mode_user(), place, place);
}

static int advise_manager(const struct hierarchy *tree, bool has_manager, struct error *err)
{
	AUTO_FREE char *name = usual_name();
	AUTO_FREE char *place = path_join(tree->mount, name + 1);
	if (has_manager)
		return error_set(err, ENOENT,
		                 "your systemd manager has no session bus; run `sudo apt-get "
		                 "install dbus-user-session && systemctl --user daemon-reload && "
		                 "systemctl --user start dbus.socket`");
	if (file_exists(AT_FDCWD, "/run/systemd/system"))
		return error_set(err, ENOENT,
		                 "your systemd manager, which gives a run its cgroups, is not "
		                 "running; log in, or run `sudo loginctl enable-linger %u`",
		                 mode_user());
	return advise_delegation("no cgroup is delegated to you", place, err);
}

/* A cgroup that is the user's and not the manager's was delegated by hand, and so comes first. */
static int choose_in_v2(const struct hierarchy *tree, struct delegation *found, struct error *err)
{
	AUTO_FREE char *manager = mem_format("%s/user.slice/user-%u.slice/user@%u.service",
	                                     tree->mount, mode_user(), mode_user());
	AUTO_FREE char *above = path_parent(tree->own);
	bool is_managed = path_within(tree->own, manager), has_manager = is_writable(manager);
	if (!is_managed && path_within(above, tree->mount) && is_writable(above))
		found->parent = mem_take(&above);
	else if (!is_managed && is_writable(tree->own))
		found->parent = mem_strdup(tree->own);
	else if ((found->needs_scope = has_manager && scope_has_bus()))
		found->parent = mem_take(&manager);
	else
		return advise_manager(tree, has_manager, err);
	return 0;
}

int delegation_find(const char *named, const char *waivable, struct delegation *found,
                    struct error *err)
{
	AUTO_HIERARCHIES struct hierarchies trees = {0};
	found->parent = named ? mem_strdup(named) : NULL;
	if (!host_current()->is_rootless)
		return 0;
	TRY(hierarchy_read(&trees, err));
	if (hierarchy_version(&trees) == 1)
		return find_in_v1(&trees, named, waivable, found, err);
	const struct hierarchy *tree = &trees.tree[CGROUP_UNIFIED];
	if (!tree->own)
		return error_set(err, ENOTSUP,
		                 "no cgroup filesystem is mounted, so no limit can be set; run "
		                 "`sudo mount -t cgroup2 none /sys/fs/cgroup`");
	mem_release(&found->parent);
	if (named)
		found->parent = hierarchy_locate(&trees, CGROUP_UNIFIED, named);
	else
		TRY(choose_in_v2(tree, found, err));
	if (named && !(is_writable(found->parent) && can_reach(tree->own, found->parent)))
		return advise_delegation("Paddock must start within the delegated cgroups that "
		                         "--cgroup-parent names",
		                         found->parent, err);
	return check_controllers(found, waivable, err);
}

int delegation_enter(struct delegation *found, const char *waivable, pid_t monitor,
                     struct error *err)
{
	AUTO_HIERARCHIES struct hierarchies trees = {0};
	if (!found->needs_scope)
		return 0;
	TRY(scope_enter(monitor, err));
	TRY(hierarchy_read(&trees, err));
	mem_release(&found->parent);
	found->parent = mem_take(&trees.tree[CGROUP_UNIFIED].own);
	/* A manager passes on only the controllers that it had when it started. */
	return check_controllers(found, waivable, err);
}

void delegation_free(struct delegation *delegation)
{
	mem_release(&delegation->parent);
	mem_release(&delegation->waived);
}

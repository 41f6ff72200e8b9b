#include "supervisor/plan/rootless.h"

#include "base/file.h"
#include "sandbox/host/host.h"
#include "sandbox/readable.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static bool is_public(const char *path, const struct list *hidden)
{
	bool gave_up = false;
	AUTO_FREE char *private = path ? readable_find_private(path, hidden, &gave_up) : NULL;
	return !private && !gave_up;
}

/* KVM is open to the user by a group, or by the login's own entry in the device's access list. */
static bool machine_needs_user(const struct machine *machine)
{
	const struct list none = {0};
	return machine->is_on && (!machine->emulates || !is_public(machine->kernel, &none) ||
	                          !is_public(machine->qemu_top, &none));
}

static bool needs_user(const struct plan *plan, const struct profile_settings *settings)
{
	const struct root *root = &plan->sandbox.root;
	if (plan->image || settings->workspace || machine_needs_user(&plan->machine))
		return true;
	for (const struct root_step *step = root->steps; step < root->steps + root->count; step++)
		if (step->is_owned && !is_public(step->text, &step->hidden))
			return true;
	EACH (rule, settings->outputs)
		if (!is_public(rule->schema, &(struct list){0}))
			return true;
	return false;
}

/* An overlay marks such a folder with an attribute, which a user's tmpfs takes from Linux 6.6 on.
 */
static bool can_replace_folders(void)
{
	struct utsname kernel;
	return uname(&kernel) == 0 && strverscmp(kernel.release, "6.6") >= 0;
}

/* The kernel cannot copy up what has an id that the user's namespace lacks, which reads as
 * nobody's. A shared folder passes its group on, so a look at the top finds the usual case. */
static void warn_of_other_ids(struct plan *plan)
{
	const struct root_step *step = root_find(&plan->sandbox.root, ROOT_WORKSPACE);
	AUTO_LIST struct list names = {0};
	struct stat status;
	file_list(step->fd, ".", &names);
	EACH (name, names) {
		if (list_has(&step->hidden, *name) ||
		    fstatat(step->fd, *name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    (status.st_uid == getuid() && status.st_gid == getgid()))
			continue;
		list_format(&plan->notes,
		            "warning: without root the payload cannot change " ROOT_WORKSPACE
		            "/%.200s, or anything else of another user or group; work on a copy "
		            "from `cp -R`, made in a folder of your own",
		            *name);
		return;
	}
}

void rootless_plan(struct plan *plan, const struct profile_settings *settings)
{
	if (host_current()->maps_owners)
		return;
	plan->lends_uid = needs_user(plan, settings);
	if (settings->workspace)
		warn_of_other_ids(plan);
	if ((settings->workspace || settings->writable_root) && !can_replace_folders())
		list_add(&plan->notes,
		         "without root and before Linux 6.6, the payload gets an I/O error if it "
		         "removes or replaces a folder that was there at the start");
}

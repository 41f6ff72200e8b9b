#include "sandbox/container/sources.h"

#include "base/fd.h"
#include "sandbox/container/image.h"
#include "sandbox/container/mount.h"
#include "sandbox/container/userns.h"
#include "sandbox/host/cgroup/hierarchy.h"
#include "sandbox/host/host.h"
#include "sandbox/readable.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define CGROUPS_INSIDE "/sys/fs/cgroup"

/* A tmpfs has one inode for each page, since a file with any content takes one, and some spare. */
enum { BYTES_PER_INODE = 4096, SPARE_INODES = 1024, MAX_DOWNLOAD_INODES = 65536 };

static const struct {
	unsigned mode;
	unsigned attributes;
} places[SCRATCH_PLACES] = {
	[SCRATCH_DOWNLOADS] = {0700, MOUNT_ATTR_NOEXEC},
	[SCRATCH_DEBUG] = {0700, MOUNT_ATTR_NOEXEC},
	[SCRATCH_HOME] = {0700},
	[SCRATCH_TMP] = {01777},
	[SCRATCH_SHM] = {01777, MOUNT_ATTR_NOEXEC},
	[SCRATCH_WORKSPACE] = {0700},
	[SCRATCH_LOGIN] = {0700, MOUNT_ATTR_NOEXEC},
	[SCRATCH_READY] = {0711, MOUNT_ATTR_NOEXEC},
	[SCRATCH_TAKEN] = {0755, MOUNT_ATTR_NOEXEC},
};

int sources_make_scratch(const struct root_step *step, uid_t owner, struct error *err)
{
	uint64_t inodes = step->capacity / BYTES_PER_INODE + SPARE_INODES;
	bool is_collected = step->place == SCRATCH_DOWNLOADS || step->place == SCRATCH_DEBUG;
	if (is_collected && inodes > MAX_DOWNLOAD_INODES)
		inodes = MAX_DOWNLOAD_INODES;
	AUTO_FREE char *options =
		mem_format("size=%lu,nr_inodes=%lu,mode=%o,uid=%u,gid=%u", step->capacity, inodes,
	                   places[step->place].mode, owner, owner);
	int mount = mount_create("tmpfs", options, MOUNT_PLAIN | places[step->place].attributes);
	return mount < 0 ? error_system(err, "cannot make a tmpfs for %s", step->target) : mount;
}

static int make_terminals(struct error *err)
{
	int mount = mount_create("devpts", "ptmxmode=666,mode=600,max=64",
	                         MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
	return mount < 0 ? error_system(err, "cannot make /dev/pts for the sandbox") : mount;
}

static int make_readable(int mount, const struct root_step *step, uid_t payload, struct error *err)
{
	struct stat status;
	if (fstat(step->fd, &status) < 0)
		return error_system(err, "cannot mount %s", step->text);
	AUTO_CLOSE int maps = userns_for_mount(status.st_uid, status.st_gid, payload, err);
	TRY(maps);
	if (mount_map_owners(mount, maps) == 0)
		return 0;
	if (errno != EINVAL && errno != EPERM && errno != EOPNOTSUPP)
		return error_system(err, "cannot map the owner of %s", step->text);
	if (step->kind == ROOT_WRITABLE_OVERLAY)
		return error_set(err, ENOTSUP,
		                 "%s cannot be a workspace, because its filesystem cannot map "
		                 "owners; copy it to ext4, XFS or Btrfs",
		                 step->text);
	AUTO_FREE char *unreadable = readable_find_private(step->text, &step->hidden, &(bool){0});
	if (!unreadable)
		return 0;
	return error_set(
		err, EACCES,
		"cannot mount %s: %s would not be readable inside, because its filesystem "
		"cannot map owners; run chmod -R o+rX on it, or copy it to ext4, XFS or Btrfs",
		step->text, unreadable);
}

static int clone_source(const struct root_step *step, uid_t payload, struct error *err)
{
	AUTO_CLOSE int mount = mount_clone(step->fd, "", 0);
	if (mount == -EINVAL && host_current()->is_rootless)
		return error_invalid(err,
		                     "cannot mount %s: another filesystem is mounted beneath "
		                     "it, which only root may hide; mount a folder that has none",
		                     step->text);
	if (mount < 0)
		return error_system(err, "cannot mount %s", step->text);
	if (step->is_owned && host_current()->maps_owners)
		TRY(make_readable(mount, step, payload, err));
	return fd_take(&mount);
}

static int keep_share(const struct root_step *step, struct error *err)
{
	int mount = mount_clone_writable(step->fd, "");
	return mount < 0 ? error_system(err, "cannot mount %s", step->target) : mount;
}

/* Stores the step's detached mount, if its kind has one. */
static int open_mount(const struct sandbox_spec *spec, const struct root_step *step,
                      const struct sandbox_grant *grant, int *mount, struct error *err)
{
	if (step->kind >= ROOT_SINGLE_FILE && step->kind <= ROOT_WRITABLE_OVERLAY)
		TRY(*mount = clone_source(step, grant->payload_id, err));
	else if (step->kind == ROOT_IMAGE)
		TRY(*mount = image_open_store(step, &spec->user, grant->payload_id, err));
	else if (step->kind == ROOT_SCRATCH && step->fd >= 0)
		TRY(*mount = keep_share(step, err));
	else if (step->kind == ROOT_SCRATCH)
		TRY(*mount = sources_make_scratch(step, grant->payload_id, err));
	else if (step->kind == ROOT_TERMINALS)
		TRY(*mount = make_terminals(err));
	else if (step->kind == ROOT_DEVICE && !host_current()->makes_devices &&
	         (*mount = mount_clone_device(step->target)) < 0)
		return error_system(err, "cannot mount %s", step->target);
	else if (step->kind == ROOT_PAYLOAD_DOWNLOADS && grant->downloads < 0)
		return error_set(err, EIO,
		                 "cannot get the payload's " ROOT_DOWNLOADS " for a check");
	else if (step->kind == ROOT_PAYLOAD_DOWNLOADS &&
	         (mount_make_read_only(grant->downloads) < 0 ||
	          (*mount = fcntl(grant->downloads, F_DUPFD_CLOEXEC, 0)) < 0))
		return error_system(err, "cannot show " ROOT_DOWNLOADS " to a check");
	return 0;
}

static int copy_step(struct root *root, const struct root_step *step, int mount, uid_t owner,
                     struct error *err)
{
	struct root_step *copy = root_add(root, step->kind, step->target, NULL);
	char *target = copy->target;
	*copy = *step;
	copy->target = target;
	copy->text = step->text ? memcpy(mem_alloc(step->size + 1), step->text, step->size) : NULL;
	copy->fd = mount;
	if (step->kind == ROOT_DEVICE && mount >= 0) {
		copy->kind = ROOT_SINGLE_FILE;
		copy->on_file = true;
	}
	copy->hidden = copy->layers = (struct list){0};
	list_add_all(&copy->layers, &step->layers);
	list_add_all(&copy->hidden, &step->hidden);
	if (step->kind == ROOT_WRITABLE_OVERLAY || step->kind == ROOT_IMAGE)
		TRY(copy->upper = sources_make_scratch(step, owner, err));
	return 0;
}

/* Java, Node and Go size their heaps and thread pools by these files. The payload's cgroups are
 * mounted read-only, and nothing above them shows. */
static void show_cgroups(struct root *root, int version, const struct cgroup_group *group)
{
	const char *const *paths = group->path;
	if (version == 2) {
		root_add(root, ROOT_BIND, CGROUPS_INSIDE, paths[CGROUP_UNIFIED]);
		return;
	}
	for (enum cgroup_tree tree = 0; tree < CGROUP_UNIFIED; tree++) {
		AUTO_FREE char *target = mem_format(CGROUPS_INSIDE "/%s", hierarchy_names[tree]);
		if (paths[tree])
			root_add(root, ROOT_BIND, target, paths[tree]);
	}
}

const struct cgroup_group *sources_cgroup(const struct sandbox_spec *spec,
                                          const struct sandbox_grant *grant)
{
	if (spec->group == GROUP_PAYLOAD)
		return &grant->cgroup->payload;
	return spec->group == GROUP_CHECKS ? &grant->cgroup->checks : &grant->cgroup->helpers;
}

int sources_open(const struct sandbox_spec *spec, const struct sandbox_grant *grant,
                 struct root *root, struct list *notes, struct error *err)
{
	for (size_t i = 0; i < spec->root.count; i++) {
		const struct root_step *step = &spec->root.steps[i];
		int mount = -1, result = open_mount(spec, step, grant, &mount, err);
		if (result == -EACCES && step->is_optional)
			list_format(notes, "the payload cannot read all of %s: %s", step->target,
			            err->text);
		else if (result < 0)
			return result;
		else
			TRY(copy_step(root, step, mount, grant->payload_id, err));
	}
	if (spec->group != GROUP_HELPERS)
		show_cgroups(root, grant->cgroup->version, sources_cgroup(spec, grant));
	return 0;
}

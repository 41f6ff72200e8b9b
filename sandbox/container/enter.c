/* Carries out the steps. Each step's file or mount point is made in the mount that holds it, just
 * before that one is attached. Only a tmpfs can take it directly; a read-only tree gets an overlay
 * whose top layer has it. So nothing is ever created, or followed, in a tree of the host. An image
 * is an overlay already. Whatever it has in a step's way is replaced, and none of its links is
 * followed. */
#include "sandbox/container/enter.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/container/image.h"
#include "sandbox/container/mount.h"
#include "sandbox/container/proc.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int make_node(int dir, const char *name, const struct root_step *step)
{
	if (step->kind == ROOT_FILE)
		return file_create(dir, name, 0644, step->text, step->size);
	if (step->kind == ROOT_LINK)
		return symlinkat(step->text, dir, name);
	if (step->kind == ROOT_DEVICE)
		return mknodat(dir, name, S_IFCHR | 0666, step->device);
	return step->on_file ? mknodat(dir, name, S_IFREG | 0444, 0) : mkdirat(dir, name, 0755);
}

/* With `inherits`, the node gets the owner of its folder, so that the payload can write to its own.
 */
static int place_node(int dir, const char *name, const struct root_step *step, bool inherits)
{
	struct stat folder, held;
	bool is_folder =
		step->kind == ROOT_DIRECTORY || (step->kind >= ROOT_BIND && !step->on_file);
	if (make_node(dir, name, step) < 0) {
		if (errno != EEXIST || fstatat(dir, name, &held, AT_SYMLINK_NOFOLLOW) < 0)
			return -errno;
		if (is_folder && S_ISDIR(held.st_mode))
			return 0;
		if (unlinkat(dir, name, S_ISDIR(held.st_mode) ? AT_REMOVEDIR : 0) < 0 ||
		    make_node(dir, name, step) < 0)
			return -errno;
	}
	if (inherits &&
	    (fstat(dir, &folder) < 0 ||
	     fchownat(dir, name, folder.st_uid, folder.st_gid, AT_SYMLINK_NOFOLLOW) < 0))
		return -errno;
	return 0;
}

static int make_path(int dir, const char *path, const struct root_step *step, bool inherits)
{
	const char *slash = strchr(path, '/');
	if (!slash)
		return place_node(dir, path, step, inherits);
	AUTO_FREE char *name = mem_strndup(path, (size_t)(slash - path));
	TRY(place_node(dir, name, &(struct root_step){.kind = ROOT_DIRECTORY}, inherits));
	AUTO_CLOSE int next = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return next < 0 ? -errno : make_path(next, slash + 1, step, inherits);
}

/* Makes in `dir` the nodes of the steps that `holder` holds; NULL stands for the root itself. */
static int make_mount_points(const struct root *root, const struct root_step *holder, int dir,
                             struct error *err)
{
	bool inherits =
		holder && (holder->capacity || holder->is_owned || root_step_is_writable(holder));
	for (size_t i = 0; i < root->count; i++) {
		const struct root_step *step = &root->steps[i];
		if (step == holder || root_holder(root, step->target) != holder)
			continue;
		const char *path = path_within(step->target, holder ? holder->target : "/");
		if (make_path(dir, path, step, inherits) < 0)
			return error_system(err, "cannot make %s in the sandbox", step->target);
	}
	return 0;
}

static bool holds_something(const struct root *root, const struct root_step *holder)
{
	for (const struct root_step *step = holder + 1; step < root->steps + root->count; step++)
		if (path_within(step->target, holder->target))
			return true;
	return false;
}

static int make_layer(int stage, const struct root *root, const struct root_step *step,
                      const char *name)
{
	AUTO_FREE char *path = mem_format("%td/%s", step - root->steps, name);
	return file_open_directory(stage, path, 0755);
}

/* The mount options that make an overlay writable. With these, the upper layer has each changed
 * file whole and under its own name, which is what the collector reads. */
static char *add_upper_layer(const struct root *root, uid_t owner, const struct root_step *step,
                             int stage)
{
	ptrdiff_t n = step - root->steps;
	AUTO_CLOSE int point = make_layer(stage, root, step, "changes");
	if (point < 0 || mount_attach(step->upper, point, ".") < 0 ||
	    mkdirat(step->upper, "work", 0700) < 0 ||
	    mkdirat(step->upper, WORKSPACE_CHANGES, 0755) < 0 ||
	    fchownat(step->upper, WORKSPACE_CHANGES, owner, owner, 0) < 0)
		return NULL;
	return mem_format(",upperdir=%td/changes/" WORKSPACE_CHANGES
	                  ",workdir=%td/changes/work,metacopy=off,index=off,%s",
	                  n, n, host_current()->workspace_overlay);
}

/* The layers, from the top: the nodes that this step holds, whiteouts for the hidden names, and
 * the tree. The stage is the working directory, so the mount's options name no path of the host. */
static int make_overlay(const struct root *root, uid_t owner, const struct root_step *step,
                        int tree, int stage, struct error *err)
{
	AUTO_CLOSE int nodes = make_layer(stage, root, step, "nodes");
	AUTO_CLOSE int hidden = make_layer(stage, root, step, "hidden");
	AUTO_CLOSE int point = make_layer(stage, root, step, "tree");
	if (nodes < 0 || hidden < 0 || point < 0 || mount_attach(tree, point, ".") < 0)
		return error_system(err, "cannot prepare the layers of %s", step->target);
	/* The top layer gives the overlay's top its owner. Git refuses a repository of another's.
	 */
	if (step->is_owned && fchown(nodes, owner, owner) < 0)
		return error_system(err, "cannot give %s to the payload", step->target);
	TRY(make_mount_points(root, step, nodes, err));
	for (size_t i = 0; i < step->hidden.count; i++)
		if (mknodat(hidden, step->hidden.items[i], S_IFCHR, 0) < 0)
			return error_system(err, "cannot hide %s", step->hidden.items[i]);
	ptrdiff_t n = step - root->steps;
	bool is_writable = step->kind == ROOT_WRITABLE_OVERLAY;
	AUTO_FREE char *upper =
		is_writable ? add_upper_layer(root, owner, step, stage) : mem_strdup("");
	if (!upper)
		return error_system(err, "cannot prepare the writable layer of %s", step->target);
	AUTO_FREE char *options =
		mem_format("lowerdir=%td/nodes:%td/hidden:%td/tree%s", n, n, n, upper);
	/* An overlay reads its layers as the user who mounted it, and root's power to read does not
	 * reach a file whose group is unmapped. The payload's uid owns such a file. */
	setfsuid(owner);
	int overlay = mount_create("overlay", options, is_writable ? MOUNT_PLAIN : MOUNT_READ_ONLY);
	setfsuid(0);
	if (overlay >= 0)
		return overlay;
	errno = -overlay;
	error_fill(err, 0, "cannot make an overlay for %s", step->target);
	if (overlay == -EINVAL && step->kind == ROOT_BIND && host_current()->is_rootless)
		return error_remedy(err,
		                    "if the host has a mount beneath it, only root can add one");
	return error_remedy(err, "load the overlay module, or copy the files to a local disk");
}

static int open_source(const struct root_step *step, int top)
{
	if (step->kind == ROOT_BIND)
		return mount_clone(AT_FDCWD, step->text, AT_RECURSIVE);
	if (step->kind == ROOT_OWN_FOLDER)
		return mount_create("tmpfs", "mode=755,size=1m", MOUNT_ATTR_NOSUID);
	if (step->kind != ROOT_WRITABLE_PART)
		return fcntl(step->fd, F_DUPFD_CLOEXEC, 0);
	AUTO_CLOSE int folder = fd_open_resolving(top, step->target + 1, O_PATH,
	                                          RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
	return folder < 0 ? folder : mount_clone_writable(folder, "");
}

/* Returns a new descriptor for the step's mount, with everything that it holds in place. */
static int open_mount(const struct root *root, uid_t owner, const struct root_step *step, int top,
                      int stage, struct error *err)
{
	bool is_image = step->kind == ROOT_IMAGE;
	AUTO_CLOSE int mount = is_image ? image_mount(step, err) : open_source(step, top);
	if (mount < 0)
		return is_image ? mount
		                : error_system(err, "cannot open the mount for %s", step->target);
	bool holds = holds_something(root, step);
	if (holds && step->on_file)
		return error_set(err, ENOTDIR, "%s is a file, so nothing can be mounted beneath it",
		                 step->target);
	if (step->kind == ROOT_OVERLAY || step->kind == ROOT_WRITABLE_OVERLAY ||
	    (holds && step->kind == ROOT_BIND))
		return make_overlay(root, owner, step, mount, stage, err);
	if (holds)
		TRY(make_mount_points(root, step, mount, err));
	if ((step->kind == ROOT_OWN_FOLDER || is_image) && mount_make_read_only(mount) < 0)
		return error_system(err, "cannot make %s read-only", step->target);
	return fd_take(&mount);
}

static int attach_all(const struct root *root, uid_t owner, int top, int stage, struct error *err)
{
	for (size_t i = 0; i < root->count; i++) {
		const struct root_step *step = &root->steps[i];
		if (step->kind < ROOT_BIND || step->kind == ROOT_PROC || step == root_image(root))
			continue;
		AUTO_CLOSE int mount = open_mount(root, owner, step, top, stage, err);
		TRY(mount);
		if (mount_attach(mount, top, step->target + 1) < 0)
			return error_system(err, "cannot mount %s in the sandbox", step->target);
	}
	AUTO_CLOSE int empty = file_open_directory(stage, "empty", 0755);
	if (empty < 0)
		return error_system(err, "cannot make an empty folder for /proc");
	/* Last, since parts of it are covered with /dev/null. */
	return proc_mount(top, empty, err);
}

/* A new tmpfs on top of whatever is at the host's empty folder. */
static int stack_tmpfs(struct error *err)
{
	AUTO_CLOSE int tmpfs = mount_create("tmpfs", "mode=755,size=64m", MOUNT_ATTR_NOSUID);
	if (tmpfs < 0 ||
	    move_mount(tmpfs, "", AT_FDCWD, host_current()->empty_dir, MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return error_system(err, "cannot mount a tmpfs for the sandbox's root");
	return fd_take(&tmpfs);
}

int root_enter(const struct root *root, uid_t owner, struct error *err)
{
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_system(err, "cannot make the sandbox's mounts private");
	umask(0);
	AUTO_CLOSE int stage = stack_tmpfs(err);
	TRY(stage);
	if (fchdir(stage) < 0)
		return error_system(err, "cannot enter %s", host_current()->empty_dir);
	const struct root_step *image = root_image(root);
	AUTO_CLOSE int top = image ? image_mount(image, err) : stack_tmpfs(err);
	TRY(top);
	TRY(make_mount_points(root, image, top, err));
	TRY(attach_all(root, owner, top, stage, err));
	/* With both arguments the same, the old root lands on top of the new one. */
	if ((!(image && image->is_writable) && mount_make_read_only(top) < 0) || fchdir(top) < 0 ||
	    syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return error_system(err, "cannot enter the sandbox's root");
	return 0;
}

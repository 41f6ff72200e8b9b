#include "sandbox/container/mount.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/list.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>

int mount_create(const char *type, const char *options, unsigned attributes)
{
	AUTO_CLOSE int context = fsopen(type, FSOPEN_CLOEXEC);
	if (context < 0)
		return -errno;
	AUTO_LIST struct list settings = list_split(options, ",");
	for (size_t i = 0; i < settings.count; i++) {
		char *value = settings.items[i];
		const char *key = strsep(&value, "=");
		if (fsconfig(context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key, value,
		             0) < 0)
			return -errno;
	}
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;
	int mount = fsmount(context, FSMOUNT_CLOEXEC, attributes);
	return mount < 0 ? -errno : mount;
}

static int set_attributes(int mount, unsigned flags, struct mount_attr attributes)
{
	return mount_setattr(mount, "", AT_EMPTY_PATH | flags, &attributes, sizeof attributes) < 0
	               ? -errno
	               : 0;
}

static int clone_as(int dir, const char *path, unsigned flags, unsigned attributes)
{
	AUTO_CLOSE int mount =
		open_tree(dir, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | flags);
	if (mount < 0)
		return -errno;
	/* A copy of a shared mount would pass on to the host whatever is mounted beneath it. */
	TRY(set_attributes(mount, flags,
	                   (struct mount_attr){.attr_set = attributes, .propagation = MS_PRIVATE}));
	return fd_take(&mount);
}

int mount_clone(int dir, const char *path, unsigned flags)
{
	return clone_as(dir, path, flags, MOUNT_READ_ONLY);
}

int mount_clone_writable(int dir, const char *path)
{
	return clone_as(dir, path, 0, MOUNT_PLAIN);
}

int mount_clone_device(const char *path)
{
	return clone_as(AT_FDCWD, path, 0, MOUNT_READ_ONLY & ~MOUNT_ATTR_NODEV);
}

int mount_map_owners(int mount, int user_namespace)
{
	return set_attributes(mount, 0,
	                      (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP,
	                                          .userns_fd = (unsigned)user_namespace});
}

int mount_make_read_only(int mount)
{
	return set_attributes(mount, 0, (struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY});
}

int mount_attach(int mount, int dir, const char *path)
{
	AUTO_CLOSE int point =
		fd_open_resolving(dir, path, O_PATH, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
	if (point < 0 ||
	    move_mount(mount, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
		return -errno;
	return 0;
}

/* Mounts as descriptors. A new mount is detached until mount_attach. Failures return a negative
 * errno and leave errno set as well. */
#pragma once

#include <stdint.h>
#include <sys/mount.h>

#define MOUNT_PLAIN (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define MOUNT_READ_ONLY (MOUNT_PLAIN | MOUNT_ATTR_RDONLY)

/* A new filesystem. `options` is "key=value,flag". */
int mount_create(const char *type, const char *options, unsigned attributes);

/* A private, read-only copy of the mount at `path`. `flags` may have AT_RECURSIVE. */
int mount_clone(int dir, const char *path, unsigned flags);

/* A private, writable copy of the mount at `path`, without the mounts beneath it. */
int mount_clone_writable(int dir, const char *path);

/* A read-only copy of one of the host's device files, through which the device works. */
int mount_clone_device(const char *path);

/* Shows the owners of a detached mount's files through the maps of `user_namespace`. */
int mount_map_owners(int mount, int user_namespace);

int mount_make_read_only(int mount);

/* Puts `mount` on `path`, which must lie beneath `dir` with no link on the way. */
int mount_attach(int mount, int dir, const char *path);

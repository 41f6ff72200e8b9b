#include "supervisor/common/delivery.h"

#include "base/fd.h"
#include "base/path.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_NUMBERED = 100000 };

mode_t delivery_folder_mode(const struct delivery *delivery)
{
	return delivery->mode | (delivery->mode & 0444) >> 2;
}

int delivery_give_away(const struct delivery *delivery, int fd)
{
	return fchown(fd, delivery->owner.uid, delivery->owner.gid) < 0 && errno != EPERM ? -errno
	                                                                                  : 0;
}

static int open_staging(struct delivery *delivery)
{
	if (delivery->dir < 0 && mkdir(delivery->staging, 0700) == 0)
		delivery->dir =
			open(delivery->staging, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return delivery->dir < 0 ? -errno : 0;
}

static int open_beneath(const struct delivery *delivery, const char *path, int flags)
{
	return fd_open_resolving(delivery->dir, path, flags, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

static int make_folders(struct delivery *delivery, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *folder = mem_strndup(path, (size_t)(slash - path));
		if (mkdirat(delivery->dir, folder, delivery_folder_mode(delivery)) == 0)
			list_add(&delivery->folders, folder);
		else if (errno != EEXIST)
			return -errno;
	}
	return 0;
}

int delivery_create(struct delivery *delivery, const char *path, struct error *err)
{
	AUTO_FREE char *plain = path_normalise("/", path);
	if (!delivery->parent || !*path || strcmp(plain + 1, path) != 0)
		return error_invalid(err, "the collector asked for a path that is not allowed");
	AUTO_CLOSE int fd = -1;
	if (open_staging(delivery) < 0 || make_folders(delivery, path) < 0 ||
	    (fd = openat(delivery->dir, path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC,
	                 delivery->mode)) < 0 ||
	    delivery_give_away(delivery, fd) < 0)
		return error_system(err, "cannot write a file in %s", delivery->parent);
	return fd_take(&fd);
}

static int seal(const struct delivery *delivery)
{
	for (size_t i = 0; i < delivery->folders.count; i++) {
		AUTO_CLOSE int dir =
			open_beneath(delivery, delivery->folders.items[i], O_RDONLY | O_DIRECTORY);
		if (dir < 0 || delivery_give_away(delivery, dir) < 0 || fsync(dir) < 0)
			return -errno;
	}
	if ((fchmod(delivery->dir, delivery_folder_mode(delivery)) < 0 && errno != EPERM) ||
	    delivery_give_away(delivery, delivery->dir) < 0 || fsync(delivery->dir) < 0)
		return -errno;
	return 0;
}

/* NFS knows no RENAME_NOREPLACE, but no rename replaces a folder that has anything in it. */
static int move_into_place(const char *from, const char *to)
{
	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0 ||
	    (errno == EINVAL && rename(from, to) == 0))
		return 0;
	return -(errno = errno == ENOTEMPTY ? EEXIST : errno);
}

int delivery_commit(struct delivery *delivery, char **path, struct error *err)
{
	const char *name = delivery->name;
	if (delivery->dir < 0)
		return error_invalid(err, "there is nothing to publish");
	AUTO_CLOSE int parent = open(delivery->parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int result = parent < 0 ? -errno : seal(delivery);
	*path = path_join(delivery->parent, name);
	if (result == 0)
		result = move_into_place(delivery->staging, *path);
	for (int number = 2; delivery->is_numbered && result == -EEXIST && number < MAX_NUMBERED;
	     number++) {
		free(*path);
		*path = mem_format("%s/%s+%d", delivery->parent, name, number);
		result = move_into_place(delivery->staging, *path);
	}
	if (result < 0 || fsync(parent) < 0)
		return error_system(err, "cannot publish %s", *path);
	/* Nothing may be added to what has been published. */
	delivery_close(delivery);
	return 0;
}

void delivery_close(struct delivery *delivery)
{
	if (delivery->staging)
		file_remove_tree(AT_FDCWD, delivery->staging);
	delivery_free(delivery);
}

void delivery_free(struct delivery *delivery)
{
	fd_close(&delivery->dir);
	list_free(&delivery->folders);
	mem_release(&delivery->parent);
	mem_release(&delivery->staging);
	mem_release(&delivery->name);
}

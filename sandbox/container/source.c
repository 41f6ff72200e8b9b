#include "sandbox/container/source.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/container/mount.h"
#include "sandbox/container/userns.h"

#include <fcntl.h>

enum { MAX_ENTRIES_CHECKED = 20000, MAX_DEPTH_CHECKED = 32 };

int source_open(const char *path, struct source *source, struct error *err)
{
	source->fd = open(path, O_PATH | O_CLOEXEC);
	if (source->fd < 0 || fstat(source->fd, &source->status) < 0 ||
	    !(source->path = fd_path(source->fd)))
		return error_system(err, "cannot mount %s", path);
	if (!S_ISDIR(source->status.st_mode) && !S_ISREG(source->status.st_mode))
		return error_invalid(err,
		                     "cannot mount %s: it is a socket, FIFO or device, which would "
		                     "lead out of the sandbox; mount a directory or a regular file",
		                     path);
	return 0;
}

void source_close(struct source *source)
{
	fd_close(&source->fd);
	mem_release(&source->path);
}

static bool is_public(const struct stat *status)
{
	mode_t needed = S_ISDIR(status->st_mode)   ? S_IROTH | S_IXOTH
	                : S_ISREG(status->st_mode) ? S_IROTH
	                                           : 0;
	return (status->st_mode & needed) == needed;
}

/* The first path at or beneath `path` that only its owner or group can read, or NULL. */
static char *find_private(const char *path, const struct list *skipped, unsigned depth,
                          unsigned *budget)
{
	struct stat status;
	AUTO_LIST struct list names = {0};
	if (lstat(path, &status) < 0)
		return NULL;
	if (!is_public(&status))
		return mem_strdup(path);
	if (S_ISDIR(status.st_mode) && depth < MAX_DEPTH_CHECKED)
		file_list(AT_FDCWD, path, &names);
	for (size_t i = 0; i < names.count && *budget; i++) {
		if (!depth && list_has(skipped, names.items[i]))
			continue;
		--*budget;
		AUTO_FREE char *inner = path_join(path, names.items[i]);
		char *found = find_private(inner, skipped, depth + 1, budget);
		if (found)
			return found;
	}
	return NULL;
}

static int make_readable(int mount, const struct source *source, uid_t payload,
                         const struct list *hidden, struct error *err)
{
	AUTO_CLOSE int maps =
		userns_for_mount(source->status.st_uid, source->status.st_gid, payload, err);
	TRY(maps);
	if (mount_map_owners(mount, maps) == 0)
		return 0;
	if (errno != EINVAL && errno != EPERM && errno != EOPNOTSUPP)
		return error_system(err, "cannot map the owner of %s", source->path);
	unsigned budget = MAX_ENTRIES_CHECKED;
	AUTO_FREE char *unreadable = find_private(source->path, hidden, 0, &budget);
	if (!unreadable)
		return 0;
	return error_set(
		err, EACCES,
		"cannot mount %s: %s would not be readable inside, because its filesystem "
		"cannot map owners; run chmod -R o+rX on it, or copy it to ext4, XFS or Btrfs",
		source->path, unreadable);
}

static int add(struct root *root, const struct source *source, const char *target,
               const struct list *hidden, bool as_owner, struct error *err)
{
	AUTO_CLOSE int mount = mount_clone(source->fd, "", 0);
	if (mount < 0)
		return error_system(err, "cannot mount %s", source->path);
	if (as_owner)
		TRY(make_readable(mount, source, root->owner, hidden, err));
	struct root_step *step =
		root_add(root, S_ISDIR(source->status.st_mode) ? ROOT_OVERLAY : ROOT_SINGLE_FILE,
	                 target, NULL);
	step->fd = fd_take(&mount);
	step->is_owned = as_owner;
	for (size_t i = 0; i < hidden->count; i++)
		list_add(&step->hidden, hidden->items[i]);
	return 0;
}

int source_add(struct root *root, const struct source *source, const char *target,
               const struct list *hidden, struct error *err)
{
	return add(root, source, target, hidden, true, err);
}

int source_add_system(struct root *root, const struct source *source, const char *target,
                      struct error *err)
{
	bool as_owner = source->status.st_uid != 0 || !is_public(&source->status);
	return add(root, source, target, &(struct list){0}, as_owner, err);
}

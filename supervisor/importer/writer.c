#include "supervisor/importer/writer.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

static int checked(long result)
{
	return result < 0 ? -errno : 0;
}

struct attributes attributes_of(const struct stat *status)
{
	return (struct attributes){.mode = status->st_mode,
	                           .uid = status->st_uid,
	                           .gid = status->st_gid,
	                           .modified = status->st_mtim};
}

struct attributes attributes_new(mode_t mode)
{
	return (struct attributes){.mode = mode, .modified.tv_nsec = UTIME_NOW};
}

uid_t writer_stored_id(uint64_t id)
{
	return (uid_t)MIN(id, host_current()->image_ids - 1);
}

static int set_time(int dir, const char *name, struct timespec modified)
{
	return checked(
		utimensat(dir, name, (struct timespec[]){modified, modified}, AT_SYMLINK_NOFOLLOW));
}

/* Only a folder keeps its setuid and setgid bits. A user must be able to delete the store. */
static int set_attributes(int dir, const char *name, const struct attributes *attributes)
{
	mode_t mode = attributes->mode & (S_ISDIR(attributes->mode) ? 07777 : 01777);
	if (S_ISDIR(attributes->mode) && host_current()->is_rootless)
		mode |= S_IRWXU;
	TRY(checked(fchownat(dir, name, writer_stored_id(attributes->uid),
	                     writer_stored_id(attributes->gid), AT_SYMLINK_NOFOLLOW)));
	if (!S_ISLNK(attributes->mode))
		TRY(checked(fchmodat(dir, name, mode, 0)));
	return set_time(dir, name, attributes->modified);
}

int writer_finish(struct writer *writer)
{
	AUTO_CLOSE int dir = fd_take(&writer->dir);
	return dir < 0 ? 0 : set_time(dir, ".", writer->folder.status.st_mtim);
}

void writer_close(struct writer *writer)
{
	fd_close(&writer->dir);
}

/* `folder` is in the uppermost layer. */
static int go_to(struct writer *writer, const struct layered *folder)
{
	TRY(writer_finish(writer));
	writer->folder = *folder;
	TRY(writer->dir = layers_open(writer->layers, folder, O_PATH | O_DIRECTORY));
	return 0;
}

/* Hides all that the lower layers have in the folder which the writer is in, and at any depth. */
static int hide_lower(struct writer *writer)
{
	AUTO_LIST struct list names = {0};
	const struct layered folder = writer->folder;
	if (!memchr(folder.is_in + 1, true, writer->layers->count - 1))
		return 0;
	TRY(layers_list(writer->layers, &folder, &names));
	EACH (name, names) {
		struct layered child;
		int found = layers_child(writer->layers, &folder, *name, &child);
		if (found == -ENOENT)
			continue;
		TRY(found);
		if (child.layer) {
			TRY(checked(mknodat(writer->dir, *name, S_IFCHR, 0)));
		} else if (S_ISDIR(child.status.st_mode)) {
			TRY(go_to(writer, &child));
			TRY(hide_lower(writer));
			TRY(go_to(writer, &folder));
		}
	}
	return 0;
}

/* Goes into the folder `name`, and makes it in the uppermost layer if need be. */
static int descend(struct writer *writer, const char *name, bool replaces)
{
	struct layered child;
	int found = layers_child(writer->layers, &writer->folder, name, &child);
	if (found < 0 && found != -ENOENT)
		return found;
	bool is_folder = found == 0 && S_ISDIR(child.status.st_mode);
	if (found == 0 && !is_folder && !replaces)
		return -(errno = ENOTDIR);
	if (!is_folder || child.layer) {
		struct attributes attributes =
			is_folder ? attributes_of(&child.status) : attributes_new(S_IFDIR | 0755);
		TRY(file_remove_tree(writer->dir, name));
		TRY(checked(mkdirat(writer->dir, name, 0)));
		TRY(set_attributes(writer->dir, name, &attributes));
		TRY(layers_child(writer->layers, &writer->folder, name, &child));
	}
	TRY(go_to(writer, &child));
	/* What had this name may have hidden a folder of a lower layer. */
	return is_folder ? 0 : hide_lower(writer);
}

static int enter(struct writer *writer, const char *path)
{
	if (writer->dir >= 0 && strcmp(path, *writer->folder.path ? writer->folder.path : "/") == 0)
		return 0;
	struct layered top;
	TRY(writer_finish(writer));
	AUTO_FREE char *real = layers_resolve(writer->layers, path);
	if (!real)
		return -errno;
	AUTO_LIST struct list names = list_split(real, "/");
	if (names.count >= WRITER_MAX_DEPTH)
		return -(errno = ENAMETOOLONG);
	TRY(layers_find(writer->layers, "/", &top));
	TRY(go_to(writer, &top));
	EACH (name, names)
		TRY(descend(writer, *name, false));
	return 0;
}

static int enter_parent(struct writer *writer, const char *path)
{
	AUTO_FREE char *parent = path_parent(path);
	TRY(enter(writer, parent));
	if (strlen(writer->folder.path) + strlen(path_name(path)) + 1 >= PATH_MAX)
		return -(errno = ENAMETOOLONG);
	return *path_name(path) ? 0 : -(errno = EISDIR);
}

int writer_open(struct writer *writer, const struct layers *layers)
{
	struct stat lower = {.st_mode = S_IFDIR | 0755};
	*writer = (struct writer){.layers = layers, .dir = -1};
	if (layers->count > 1)
		TRY(checked(fstat(layers->tops[1], &lower)));
	struct attributes attributes = attributes_of(&lower);
	return set_attributes(layers->tops[0], ".", &attributes);
}

static int make_folder(struct writer *writer, const char *path, const struct attributes *attributes)
{
	if (strcmp(path, "/") == 0) {
		TRY(enter(writer, path));
	} else {
		TRY(enter_parent(writer, path));
		TRY(descend(writer, path_name(path), true));
	}
	writer->folder.status.st_mtim = attributes->modified;
	return set_attributes(writer->dir, ".", attributes);
}

int writer_make(struct writer *writer, const char *path, const struct attributes *attributes,
                const char *target)
{
	const char *name = path_name(path);
	if (S_ISDIR(attributes->mode))
		return make_folder(writer, path, attributes);
	TRY(enter_parent(writer, path));
	TRY(file_remove_tree(writer->dir, name));
	TRY(checked(S_ISLNK(attributes->mode) ? symlinkat(target, writer->dir, name)
	                                      : mknodat(writer->dir, name, S_IFIFO, 0)));
	return set_attributes(writer->dir, name, attributes);
}

int writer_create(struct writer *writer, const char *path)
{
	TRY(enter_parent(writer, path));
	TRY(file_remove_tree(writer->dir, path_name(path)));
	int fd = openat(writer->dir, path_name(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

static int copy_file(struct writer *writer, const struct layered *file)
{
	struct attributes attributes = attributes_of(&file->status);
	AUTO_CLOSE int from = layers_open(writer->layers, file, O_RDONLY);
	TRY(from);
	AUTO_CLOSE int to = writer_create(writer, file->path);
	TRY(to);
	for (ssize_t size = 1; size;)
		TRY(checked(size = sendfile(to, from, NULL, INT_MAX)));
	return set_attributes(writer->dir, path_name(file->path), &attributes);
}

/* Finds `path` in the uppermost layer, after copying it there if need be. */
static int copy_up(struct writer *writer, const char *path, struct layered *found)
{
	TRY(enter_parent(writer, path));
	TRY(layers_child(writer->layers, &writer->folder, path_name(path), found));
	if (!found->layer)
		return 0;
	if (S_ISREG(found->status.st_mode))
		return copy_file(writer, found);
	struct attributes attributes = attributes_of(&found->status);
	AUTO_FREE char *target = layers_read_link(writer->layers, found);
	if (S_ISLNK(attributes.mode) && !target)
		return -errno;
	return writer_make(writer, found->path, &attributes, target);
}

int writer_set(struct writer *writer, const char *path, const struct attributes *attributes)
{
	struct layered found;
	if (S_ISDIR(attributes->mode))
		return make_folder(writer, path, attributes);
	TRY(copy_up(writer, path, &found));
	return set_attributes(writer->dir, path_name(path), attributes);
}

int writer_link(struct writer *writer, const char *path, const char *target)
{
	struct layered original;
	TRY(copy_up(writer, target, &original));
	TRY(enter_parent(writer, path));
	AUTO_FREE char *real = mem_format("%s/%s", writer->folder.path, path_name(path));
	if (strcmp(real, original.path) == 0)
		return 0;
	TRY(file_remove_tree(writer->dir, path_name(path)));
	/* What was removed may have been on the way to the original, which is then absent. */
	return checked(linkat(writer->layers->tops[0], original.path + 1, writer->dir,
	                      path_name(path), 0));
}

/* Returns 1 if the tree has this folder, and the writer is then in it. */
static int enter_if_there(struct writer *writer, const char *path)
{
	struct layered folder;
	int found = layers_find(writer->layers, path, &folder);
	if (found == -ENOENT || found == -ENOTDIR || (!found && !S_ISDIR(folder.status.st_mode)))
		return 0;
	TRY(enter(writer, path));
	return 1;
}

int writer_hide(struct writer *writer, const char *path)
{
	struct layered child;
	AUTO_FREE char *parent = path_parent(path);
	int is_there = enter_if_there(writer, parent);
	if (is_there <= 0)
		return is_there;
	int found = layers_child(writer->layers, &writer->folder, path_name(path), &child);
	if (found < 0)
		return found == -ENOENT ? 0 : found;
	if (child.layer)
		return checked(mknodat(writer->dir, path_name(path), S_IFCHR, 0));
	return S_ISDIR(child.status.st_mode) ? writer_hide_contents(writer, child.path) : 0;
}

int writer_hide_contents(struct writer *writer, const char *path)
{
	int is_there = enter_if_there(writer, path);
	return is_there <= 0 ? is_there : hide_lower(writer);
}

#include "base/file.h"

#include "base/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read(int dir, const char *path, size_t limit, struct buffer *out)
{
	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? -errno : fd_read_all(fd, limit, out);
}

int file_put(int dir, const char *path, const char *text)
{
	AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
	return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

static int fill(int fd, const struct file_content *content)
{
	const struct owner *owner = &content->owner;
	/* Filesystems without owners, such as FAT, refuse a chown; the file is still usable. */
	if (owner->uid != (uid_t)-1 && fchown(fd, owner->uid, owner->gid) < 0 && errno != EPERM)
		return -errno;
	TRY(fd_write_all(fd, content->text, strlen(content->text)));
	return content->synced && fsync(fd) < 0 ? -errno : 0;
}

int file_create(int dir, const char *path, mode_t mode, const void *data, size_t size)
{
	AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	return fd < 0 ? -errno : fd_write_all(fd, data, size);
}

char *file_new_partial_name(void)
{
	unsigned long unique;
	arc4random_buf(&unique, sizeof unique);
	return mem_format(FILE_PARTIAL "%lx" FILE_PARTIAL_ENDING, unique);
}

int file_replace(int dir, const char *name, const struct file_content *content)
{
	AUTO_FREE char *partial = file_new_partial_name();
	return file_replace_through(dir, partial, name, content);
}

int file_replace_through(int dir, const char *partial, const char *name,
                         const struct file_content *content)
{
	AUTO_CLOSE int fd =
		openat(dir, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, content->mode);
	if (fd >= 0 && fill(fd, content) == 0 && renameat(dir, partial, dir, name) == 0)
		return content->synced && fsync(dir) < 0 ? -errno : 0;
	int cause = errno;
	unlinkat(dir, partial, 0);
	return -(errno = cause);
}

int file_appear(int dir, const char *name, const struct file_content *content)
{
	AUTO_CLOSE int fd = openat(dir, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, content->mode);
	return fd < 0 || fill(fd, content) < 0 || linkat(fd, "", dir, name, AT_EMPTY_PATH) < 0
	               ? -errno
	               : 0;
}

bool file_exists(int dir, const char *path)
{
	struct stat status;
	for (int tries = 0; tries < 2; tries++) {
		if (fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
			return true;
		if (errno != ENOMEM && errno != EIO && errno != ESTALE)
			return false;
	}
	return true;
}

bool file_is_public(mode_t mode)
{
	if (S_ISDIR(mode))
		return mode & S_IROTH && mode & S_IXOTH;
	return !S_ISREG(mode) || mode & S_IROTH;
}

char *file_read_link(const char *path)
{
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof target);
	return length < 0 ? NULL : mem_strndup(target, (size_t)length);
}

int file_open_directory(int dir, const char *path, mode_t mode)
{
	int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0 || errno != ENOENT || !*path)
		return fd < 0 ? -errno : fd;
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		AUTO_FREE char *step = mem_strndup(path, (size_t)(end - path));
		if (mkdirat(dir, step, mode) < 0 && errno != EEXIST)
			return -errno;
	}
	fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int file_list(int dir, const char *path, struct list *names)
{
	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	if (!stream)
		return -errno;
	fd_take(&fd);
	const struct dirent *entry;
	while (errno = 0, (entry = readdir(stream)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			list_add(names, entry->d_name);
	int cause = errno;
	closedir(stream);
	return -(errno = cause);
}

int file_remove_tree(int dir, const char *name)
{
	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
		return 0;
	AUTO_CLOSE int inner = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_LIST struct list names = {0};
	if (inner < 0 || file_list(inner, ".", &names) < 0)
		return -errno;
	for (size_t i = 0; i < names.count; i++)
		TRY(file_remove_tree(inner, names.items[i]));
	return unlinkat(dir, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

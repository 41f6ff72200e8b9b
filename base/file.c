#include "base/file.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

int file_read(int dir, const char *path, size_t limit, struct buffer *out)
{
	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? -errno : fd_read_all(fd, limit, out);
}

int file_read_text(const char *path, size_t limit, struct buffer *out, struct error *err)
{
	bool from_stdin = strcmp(path, "-") == 0;
	const char *name = from_stdin ? "standard input" : path;
	int result = from_stdin ? fd_read_all(STDIN_FILENO, limit, out)
	                        : file_read(AT_FDCWD, path, limit, out);
	if (result == -EFBIG)
		return error_set(err, EFBIG, "%s is too large: the limit is %s (%zu bytes)", name,
		                 units_size_text(limit).text, limit);
	if (result < 0)
		return error_system(err, "cannot read %s", name);
	return text_decode(out, err) < 0 ? error_context(err, "%s", name) : 0;
}

int file_put(int dir, const char *path, const char *text)
{
	AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
	return fd < 0 || write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

static int create_owned(int dir, const char *path, mode_t mode, struct owner owner,
                        const void *data, size_t size)
{
	AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		return -errno;
	/* Filesystems without owners, such as FAT, refuse a chown; the file is still usable. */
	if (owner.uid != (uid_t)-1 && fchown(fd, owner.uid, owner.gid) < 0 && errno != EPERM)
		return -errno;
	return fd_write_all(fd, data, size);
}

int file_create(int dir, const char *path, mode_t mode, const void *data, size_t size)
{
	return create_owned(dir, path, mode, OWNER_UNCHANGED, data, size);
}

int file_replace(int dir, const char *name, mode_t mode, struct owner owner, const char *text)
{
	unsigned long unique;
	if (getrandom(&unique, sizeof unique, GRND_INSECURE) < 0)
		return -errno;
	AUTO_FREE char *partial = mem_format(".paddock-%lx.tmp", unique);
	if (create_owned(dir, partial, mode, owner, text, strlen(text)) == 0 &&
	    renameat(dir, partial, dir, name) == 0)
		return 0;
	int cause = errno;
	unlinkat(dir, partial, 0);
	return -(errno = cause);
}

bool file_exists(int dir, const char *path)
{
	struct stat status;
	return fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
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

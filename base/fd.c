#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

void fd_close(int *fd)
{
	int saved = errno;
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

int fd_take(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

int fd_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;
	while (size) {
		ssize_t written = write(fd, next, size);
		if (written >= 0) {
			next += written;
			size -= (size_t)written;
		} else if (errno == EAGAIN) {
			fd_wait(fd, POLLOUT, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}

int fd_read_all(int fd, size_t limit, struct buffer *out)
{
	for (size_t total = 0; total <= limit;) {
		size_t step = total < 4096 ? 4096 : 65536;
		ssize_t got = read(fd, buffer_reserve(out, step), step);
		if (got == 0)
			return 0;
		if (got > 0) {
			buffer_commit(out, (size_t)got);
			total += (size_t)got;
		} else if (errno == EAGAIN) {
			fd_wait(fd, POLLIN, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return -(errno = EFBIG);
}

int fd_wait(int fd, short events, int timeout_ms)
{
	struct pollfd entry = {.fd = fd, .events = events};
	int ready;
	do
		ready = poll(&entry, 1, timeout_ms);
	while (ready < 0 && errno == EINTR);
	if (ready == 0)
		errno = ETIMEDOUT;
	return ready > 0 ? 0 : -errno;
}

int fd_open_resolving(int dir, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve};
	long fd;
	/* A scoped look-up through ".." gives EAGAIN when any rename or mount races with it. */
	int tries = 64;
	do
		fd = syscall(SYS_openat2, dir, path, &how, sizeof how);
	while (fd < 0 && errno == EAGAIN && --tries);
	return fd < 0 ? -errno : (int)fd;
}

char *fd_path(int fd)
{
	char link[32], path[PATH_MAX];
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	ssize_t length = readlink(link, path, sizeof path);
	return length < 0 ? NULL : mem_strndup(path, (size_t)length);
}

int fd_arrange(const int *fds, int count)
{
	/* Copies above the target range first, so that no dup2 overwrites a later source. */
	AUTO_FREE int *copies = mem_resize(NULL, (size_t)count, sizeof *copies);
	for (int i = 0; i < count; i++) {
		copies[i] = fds[i] < 0 ? -1 : fcntl(fds[i], F_DUPFD_CLOEXEC, count);
		if (fds[i] >= 0 && copies[i] < 0)
			return -errno;
	}
	if (close_range(0, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return -errno;
	for (int i = 0; i < count; i++)
		if (copies[i] >= 0 && dup2(copies[i], i) < 0)
			return -errno;
	return 0;
}

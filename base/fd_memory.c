/* The part of fd.h that makes a file in memory. */
#include "base/fd.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

int fd_from_memory(const void *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("paddock", MFD_CLOEXEC);
	if (fd < 0 || fd_write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return -errno;
	return fd_take(&fd);
}

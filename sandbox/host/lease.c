#include "sandbox/host/lease.h"

#include "base/fd.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

int lease_prepare(struct error *err)
{
	const struct host *host = host_current();
	AUTO_CLOSE int slots = file_open_directory(AT_FDCWD, host->lease_dir, 0700);
	if (slots < 0 || (mkdir(host->empty_dir, 0555) < 0 && errno != EEXIST))
		return error_system(err, "cannot make the directories under %s", host->runtime_dir);
	return 0;
}

char *lease_path(unsigned slot, const char *suffix)
{
	return mem_format("%s/%u%s", host_current()->lease_dir, slot, suffix);
}

int lease_take(unsigned slot, struct lease *lease, struct error *err)
{
	AUTO_FREE char *path = lease_path(slot, "");
	for (;;) {
		struct stat status;
		AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
		if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0)
			return errno == EWOULDBLOCK ? -EWOULDBLOCK
			                            : error_system(err, "cannot lock %s", path);
		/* The last holder may have removed this file since we opened it. */
		if (status.st_nlink) {
			*lease = (struct lease){fd_take(&fd), slot};
			return 0;
		}
	}
}

int lease_read_notes(const struct lease *lease, cJSON **notes, struct error *err)
{
	AUTO_FREE char *path = lease_path(lease->slot, "");
	return json_recover(AT_FDCWD, path, notes, err);
}

int lease_write_notes(const struct lease *lease, const cJSON *notes, struct error *err)
{
	AUTO_FREE char *json = notes ? json_format(notes, false) : mem_strdup("");
	/* Spaces cover what is left of longer notes, so that a crash never finds the file empty.
	 * And ext4 writes a file out at its close if it was ever truncated, which takes a
	 * millisecond. */
	off_t size = lseek(lease->fd, 0, SEEK_END);
	AUTO_FREE char *text = mem_format("%-*s", notes ? (int)size : 0, json);
	if (size < 0 || (!notes && size && ftruncate(lease->fd, 0) < 0) ||
	    lseek(lease->fd, 0, SEEK_SET) < 0 || fd_write_all(lease->fd, text, strlen(text)) < 0)
		return error_system(err, "cannot write to %s/%u", host_current()->lease_dir,
		                    lease->slot);
	return 0;
}

void lease_release(struct lease *lease)
{
	AUTO_FREE char *path = lease_path(lease->slot, "");
	if (lease->fd >= 0)
		unlink(path);
	lease_close(lease);
}

void lease_close(struct lease *lease)
{
	fd_close(&lease->fd);
}

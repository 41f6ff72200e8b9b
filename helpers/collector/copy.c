#include "helpers/collector/copy.h"

#include "base/fd.h"
#include "base/message.h"
#include "base/units.h"

#include <fcntl.h>
#include <unistd.h>

enum { CHUNK = 256 * KIB, WINDOW = 32 * MIB };

static int ask_for_file(enum destination destination, const char *path)
{
	struct message reply;
	int fd = -1;
	if (message_post(HELPER_CHANNEL, COLLECTOR_CREATE, destination, path) < 0 ||
	    message_receive(HELPER_CHANNEL, &reply, &fd, 0) <= 0)
		_exit(EXIT_REFUSED);
	return fd;
}

/* Writes back while the next window is hashed, so that dirty pages never fill the cgroup. */
static void write_behind(int fd, off_t done)
{
	sync_file_range(fd, done - WINDOW, WINDOW, SYNC_FILE_RANGE_WRITE);
	if (done > 4 * WINDOW)
		sync_file_range(fd, 0, done - 4 * WINDOW, SYNC_FILE_RANGE_WAIT_BEFORE);
}

int copy_item(const struct survey *survey, struct item *item, enum destination destination,
              const char *path, struct error *err)
{
	AUTO_CLOSE int from = survey_open(survey, item);
	AUTO_CLOSE int to = path ? ask_for_file(destination, path) : -1;
	AUTO_FREE uint8_t *chunk = mem_resize(NULL, CHUNK, 1);
	struct sha256_ctx hash;
	sha256_init(&hash);
	for (uint64_t done = 0; done < item->size;) {
		ssize_t size = read(from, chunk, CHUNK);
		if (size <= 0)
			return error_set(err, EIO, "cannot read one of the payload's files");
		sha256_update(&hash, (size_t)size, chunk);
		done += (uint64_t)size;
		if (path && fd_write_all(to, chunk, (size_t)size) < 0)
			return error_system(err, "cannot write the outputs");
		if (path && done % WINDOW == 0)
			write_behind(to, (off_t)done);
	}
	item->digest = digest_finish(&hash);
	if (path && destination == DESTINATION_OUT && fsync(to) < 0)
		return error_system(err, "cannot write the outputs");
	return 0;
}

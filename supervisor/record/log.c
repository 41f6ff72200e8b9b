#include "supervisor/record/log.h"

#include "base/fd.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int log_read_tail(int dir, struct buffer *out, struct error *err)
{
	AUTO_BUFFER struct buffer file = {0};
	uint64_t total;
	if (file_read(dir, LOG_TAIL_FILE, sizeof(struct log_tail) + LOG_MAX_TAIL, &file) < 0 &&
	    errno != ENOENT)
		return error_system(err, "cannot read " LOG_TAIL_FILE);
	if (file.length < sizeof(struct log_tail))
		return 0;
	memcpy(&total, file.data, sizeof total);
	const char *ring = file.data + sizeof(struct log_tail);
	size_t size = file.length - sizeof(struct log_tail);
	if (total <= size) {
		buffer_add(out, ring, total);
		return 0;
	}
	size_t oldest = size ? total % size : 0;
	buffer_format(out,
	              "\n[paddock: the log has reached its limit; %lu bytes are left out here]\n",
	              total - size);
	buffer_add(out, ring + oldest, size - oldest);
	buffer_add(out, ring, oldest);
	return 0;
}

int log_join(int dir, struct error *err)
{
	AUTO_BUFFER struct buffer tail = {0};
	TRY(log_read_tail(dir, &tail, err));
	/* Removing it first makes room on a disk that is nearly full. */
	if (unlinkat(dir, LOG_TAIL_FILE, 0) < 0 && errno != ENOENT)
		return error_system(err, "cannot remove " LOG_TAIL_FILE);
	if (!tail.length)
		return 0;
	AUTO_CLOSE int log = openat(dir, LOG_FILE, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (log < 0 || fd_write_all(log, tail.data, tail.length) < 0)
		return error_system(err, "cannot write to " LOG_FILE);
	return 0;
}

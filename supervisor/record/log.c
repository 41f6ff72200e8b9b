#include "supervisor/record/log.h"

#include "base/fd.h"

#include <string.h>
#include <unistd.h>

void log_close(struct log_files *log)
{
	fd_close(&log->head);
	fd_close(&log->tail);
}

int log_read_tail(int tail, struct buffer *out, struct error *err)
{
	AUTO_BUFFER struct buffer file = {0};
	uint64_t total;
	if (lseek(tail, 0, SEEK_SET) < 0 ||
	    fd_read_all(tail, sizeof(struct log_tail) + LOG_MAX_TAIL, &file) < 0)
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

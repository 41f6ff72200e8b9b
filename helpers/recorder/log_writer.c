#include "helpers/recorder/log_writer.h"

#include "base/fd.h"
#include "helpers/common/confine.h"
#include "helpers/common/report.h"
#include "protocol/recorder.h"

#include <sys/param.h>
#include <unistd.h>

struct log_writer log_writer_make(int head, int tail, uint64_t limit)
{
	uint64_t tail_size = MIN(limit / 2, LOG_MAX_TAIL);
	return (struct log_writer){.head = head,
	                           .tail = tail,
	                           .head_size = limit - tail_size,
	                           .tail_size = tail_size,
	                           .lock = PTHREAD_MUTEX_INITIALIZER};
}

static int add_to_tail(struct log_writer *log, const char *data, size_t size)
{
	bool was_whole = log->in_tail <= log->tail_size;
	/* What would be overwritten at once is not written. */
	for (size_t done = size - MIN(size, log->tail_size); done < size;) {
		uint64_t at = (log->in_tail + done) % log->tail_size;
		ssize_t written =
			pwrite(log->tail, data + done, MIN(size - done, log->tail_size - at),
		               (off_t)(sizeof(struct log_tail) + at));
		if (written < 0)
			return -errno;
		done += (size_t)written;
	}
	log->in_tail += size;
	if (pwrite(log->tail, &(struct log_tail){log->in_tail}, sizeof(struct log_tail), 0) < 0)
		return -errno;
	if (was_whole && log->in_tail > log->tail_size)
		report_message(&(struct message){RECORDER_LOG_FULL});
	return 0;
}

void log_writer_add(struct log_writer *log, const char *data, size_t size)
{
	pthread_mutex_lock(&log->lock);
	size_t for_head = MIN(size, log->head_size - log->in_head);
	log->in_head += for_head;
	if (fd_write_all(log->head, data, for_head) < 0 ||
	    (size > for_head && add_to_tail(log, data + for_head, size - for_head) < 0)) {
		struct error err;
		error_fill(&err, 0, "cannot write to " LOG_FILE);
		message_fail(HELPER_CHANNEL, &err);
	}
	pthread_mutex_unlock(&log->lock);
}

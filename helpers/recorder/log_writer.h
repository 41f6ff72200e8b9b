/* Writes the log that supervisor/record/log.h describes. Both of the payload's streams share it. */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct log_writer {
	int head, tail;
	uint64_t head_size, tail_size;
	/* Bytes added so far to the head, and to the tail, which is a ring. */
	uint64_t in_head, in_tail;
	pthread_mutex_t lock;
};

struct log_writer log_writer_make(int head, int tail, uint64_t limit);

/* Reports RECORDER_LOG_FULL when the first byte is lost. The recorder exits if it cannot write. */
void log_writer_add(struct log_writer *log, const char *data, size_t size);

/* output.log keeps both ends of a long output, within limits.log.
 *
 * The recorder appends the head to output.log. What follows goes round a ring in a second file, so
 * that it outlasts a recorder that is killed. When the run ends, or its crash is found, the ring is
 * appended to output.log and removed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

#define LOG_FILE "output.log"
#define LOG_TAIL_FILE "output.tail"

/* The ring has half of the limit, and at most this. */
enum { LOG_MAX_TAIL = 1 << 20 };

/* The file of the ring. It is empty until the head is full. */
struct log_tail {
	/* How many bytes have followed the head. Byte N is at N modulo the size of the ring. */
	uint64_t total;
	char ring[];
};

/* Appends what the ring in `dir` has, after a line on what was left out, if anything was. */
int log_read_tail(int dir, struct buffer *out, struct error *err);

/* Moves the ring to the end of output.log. */
int log_join(int dir, struct error *err);

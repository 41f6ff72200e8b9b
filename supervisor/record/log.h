/* output.log keeps both ends of a long output, within limits.log.
 *
 * The recorder appends the head to output.log. What follows goes round a ring in a second file, so
 * that it outlasts a recorder that is killed. When the run ends, or its crash is found, the ring is
 * appended to output.log and removed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "protocol/recorder.h"

struct log_files {
	int head, tail;
};

#define LOG_FILES_NONE ((struct log_files){-1, -1})

void log_close(struct log_files *log);

/* Appends what the ring's file has, after a line on what was left out, if anything was. */
int log_read_tail(int tail, struct buffer *out, struct error *err);

/* What happens to the payload's output on its way: redaction, the log, and escapes. */
#pragma once

#include "base/redact/redact.h"

/* output.log, which both streams share. */
struct output_log {
	int fd;
	uint64_t size;
	atomic_ulong offered;
};

struct output {
	struct redact_stream redaction;
	struct output_log *log;
	/* The caller gets the payload's own bytes. */
	bool raw;
	/* The caller's end is a terminal that the payload must not drive. */
	bool defuses;
	/* At the end, the caller's end is closed, though the recorder may go on. */
	bool closes;
	struct buffer clean;
	struct buffer defused;
};

/* Takes the next bytes, or with `size` 0 the end, and writes what is ready to `to`. */
int output_pass(struct output *output, const char *data, size_t size, int to);

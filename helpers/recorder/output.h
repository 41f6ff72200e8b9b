/* What happens to the payload's output on its way: redaction, the log, and escapes. */
#pragma once

#include "helpers/recorder/log_writer.h"
#include "policy/redact/redact.h"
#include "protocol/recorder.h"

struct output {
	/* Of declared secrets and guesses, and of declared secrets alone. */
	struct redact_stream full, declared;
	/* It gets the fully redacted text. NULL for `paddock exec`. */
	struct log_writer *log;
	/* What is hidden from the caller. */
	enum redaction redaction;
	/* The caller's end is a terminal that the payload must not drive. */
	bool defuses;
	/* At the end, the caller's end is closed, though the recorder may go on. */
	bool closes;
	/* How many secrets the log and the caller have not got. Another thread reads these. */
	atomic_ulong hidden_from_log, hidden_from_caller;
	struct buffer logged, pending, defused;
};

/* Takes the next bytes, or with `size` 0 the end, and writes what is ready to `to`. */
int output_pass(struct output *output, const char *data, size_t size, int to);

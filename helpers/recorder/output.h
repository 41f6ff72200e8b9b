/* Filters the payload's output: redacts it, logs it, and defuses terminal escape sequences. */
#pragma once

#include "helpers/recorder/log_writer.h"
#include "policy/redact/redact.h"
#include "protocol/recorder.h"

struct output {
	/* Held while the redactors are in use. */
	pthread_mutex_t lock;
	/* `full` removes declared secrets and guessed ones; `declared` removes only the former. */
	struct redact_stream full, declared;
	/* The log gets the fully redacted text. NULL for `paddock exec`. */
	struct log_writer *log;
	/* What is hidden from the caller. */
	enum redaction redaction;
	/* The caller's end is a terminal, so escape sequences are made harmless. */
	bool defuses;
	/* At the end, the caller's end is closed, though the recorder may go on. */
	bool closes;
	/* Secrets removed from the log and from the caller's copy. The main thread reads both. */
	atomic_ulong hidden_from_log, hidden_from_caller;
	struct buffer logged, pending, defused;
};

/* Takes the next bytes, or with `size` 0 the end, and writes what is ready to `to`. */
int output_pass(struct output *output, const char *data, size_t size, int to);

void output_free(struct output *output);

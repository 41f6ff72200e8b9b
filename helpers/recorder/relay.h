/* Carries one stream, in a thread of its own. The caller's descriptors cannot be made non-blocking,
 * since their flags are shared, and a stream that nobody reads must not hold up the others. */
#pragma once

#include "base/error.h"
#include "helpers/recorder/output.h"

#include <pthread.h>
#include <stdbool.h>

struct relay {
	int from, to;
	/* The payload's end is a pty. */
	bool terminal;
	struct output output;
	/* The caller's end is a terminal. */
	bool at_terminal;
	pthread_t thread;
	/* The caller has gone on, and its input is no longer ours to read. */
	atomic_bool abandoned;
};

/* From the caller to the payload. Nothing waits for this one to end. */
int relay_start_input(struct relay *relay, struct error *err);

int relay_start_output(struct relay *relay, struct error *err);

/* Waits until the payload's end is closed and all of it is written. */
void relay_finish(struct relay *relay);

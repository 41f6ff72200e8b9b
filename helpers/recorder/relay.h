/* The recorder stands between the payload's standard streams and the caller's. A relay carries each
 * stream. Output is redacted on its way (output.h) and written to the run's log (log_writer.h).
 * Meanwhile the main thread answers seccomp notifications (calls.h), to record each program that
 * the payload starts (programs.h).
 *
 * Each relay has a thread of its own: a stream that nobody reads must not hold up the others, and
 * the caller's descriptors cannot be made non-blocking, since other processes share their flags. */
#pragma once

#include "base/error.h"
#include "helpers/recorder/output.h"

#include <pthread.h>
#include <stdbool.h>

/* After a command has ended, the processes that it has left behind may keep its streams open for
 * ever. A relay with a handover then closes the caller's end, and writes elsewhere. */
struct handover {
	/* Becomes readable when the command has ended. */
	int signal;
	int to;
	/* Called once by each relay, when it is done with the caller's end. */
	void (*done)(void *owner);
	void *owner;
};

struct relay {
	int from, to;
	bool is_for_errors;
	/* The payload's end is a pty. */
	bool terminal;
	struct output output;
	/* The caller's end is a terminal. */
	bool at_terminal;
	/* NULL if there is none, or it has happened. */
	const struct handover *handover;
	pthread_t thread;
	/* `paddock exec` has returned, so the relay must read no more of the caller's input. */
	atomic_bool abandoned;
};

/* Starts the relay from the caller to the payload. */
int relay_start_input(struct relay *relay, struct error *err);

int relay_start_output(struct relay *relay, struct error *err);

/* Waits until the payload's end is closed and all of it is written. */
void relay_finish(struct relay *relay);
/* The same if it need not wait. */
bool relay_has_finished(struct relay *relay);

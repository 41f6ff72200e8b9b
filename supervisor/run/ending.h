/* Why a run has ended, and the exit status that goes with it. Nothing else decides either.
 *
 * The first cause wins. If there is none, the payload's own end is the reason. */
#pragma once

#include "sandbox/resources.h"
#include "supervisor/record/result.h"

/* Something that ends a run before its payload has ended by itself. */
struct cause {
	enum reason reason;
	/* With REASON_STOPPED: the signal that asked for it, or 0 for SIGTERM. */
	int signal;
	/* The payload gets no grace. */
	bool at_once;
	/* It is meant for every run, so a pool must not replace the sandbox. */
	bool is_for_all;
	const char *detail;
};

/* What became of the payload. */
struct outcome {
	/* Its command was about to be executed. */
	bool started;
	/* The errno of an exec that failed, or 0, and the path that was at fault. */
	int exec_errno;
	char *exec_culprit;
	/* Its wait status, or -1 if it did not outlast its init. */
	int status;
	/* It failed after a packet of its own had nowhere to go. */
	bool found_no_route;
	struct resource_usage usage;
	/* On the monotonic clock: when its root was built, when it started and when it ended. */
	int64_t built_us, started_us, ended_us;
};

/* Returns whether `cause` has become the ending. */
bool ending_offer(struct ending *ending, const struct cause *cause);

/* The signal that the payload gets for `cause`. */
int ending_signal(const struct cause *cause);

/* Makes the payload's end the reason, unless there is one. `exec_failure` explains a failed exec.
 */
void ending_settle(struct ending *ending, const struct outcome *outcome, const char *exec_failure);

/* A failure to store the result turns any other ending into an error. Returns whether it did. */
bool ending_fail_late(struct ending *ending, const char *failure);

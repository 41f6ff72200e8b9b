/* The recorder starts after the payload, and not at all for one that is over in a moment and has
 * said nothing. No control is deferred: until then its output waits in its pipes, and an exec waits
 * for its answer. The first exec is the caller's own command, which the supervisor records. */
#pragma once

#include "supervisor/run/state.h"

bool standby_is_possible(const struct run *run);

/* The payload is starting. Takes over its seccomp listener. */
void standby_begin(struct run *run, int *listener);

/* The sandbox is gone. Starts the recorder if there is anything for it. */
void standby_end(struct run *run);

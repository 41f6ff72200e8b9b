/* `run -d`: the supervisor goes on in a session of its own, and its parent returns once the run is
 * up. Until then, the supervisor's messages reach the caller through the parent. */
#pragma once

#include "supervisor/run/state.h"

/* Returns -1 in the new supervisor, and in the parent its exit status. */
int detach_fork(const char *id);

/* The payload has started. Releases the parent as soon as its screen, if it has one, is ready. */
void detach_when_up(struct run *run);

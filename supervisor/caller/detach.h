/* `run -d` and `open`: the supervisor goes on in a session of its own, and its parent returns once
 * the run is up. Until then, the supervisor's messages reach the caller through the parent. */
#pragma once

#include <stdbool.h>

/* The channels of protocol/connection.h, of which the parent and the supervisor each get one end.
 */
struct detach_channels {
	/* How many of the two to make. */
	int count;
	int front, claimer;
};

/* Returns -1 in the new supervisor, and in the parent its exit status. The parent prints
 * `otherwise` if the supervisor succeeds without releasing it, and nothing if it has a channel. */
int detach_fork(const char *otherwise, struct detach_channels *channels);

/* The run is up, so the parent may print `announcement` and return. False if the parent is gone. */
bool detach_release_caller(const char *announcement);

/* `run -d`: the supervisor goes on in a session of its own, and its parent returns once the run is
 * up. Until then, the supervisor's messages reach the caller through the parent. */
#pragma once

/* Returns -1 in the new supervisor, and in the parent its exit status. */
int detach_fork(const char *id);

/* The run is up, so the parent may return. */
void detach_release_caller(void);

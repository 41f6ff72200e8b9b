/* The arithmetic of a run's clock. The clock stands still while a person is being asked or the run
 * is paused, for up to approval.total in all. Times are milliseconds on the monotonic clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct deadline {
	/* As of `since`: the time left, and how much longer the clock may stand still. */
	uint64_t left, allowance, since;
	bool is_held;
};

/* The same deadline, brought up to `now`. */
struct deadline deadline_at(struct deadline deadline, uint64_t now);

/* How long after `since` the deadline passes, if nothing changes. */
uint64_t deadline_due_in(const struct deadline *deadline);

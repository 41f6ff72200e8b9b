/* The run's clock. It stands still while a person is being asked or the run is paused, for up to
 * approval.total in all. */
#pragma once

#include "supervisor/run/state.h"

void deadline_open(struct run *run);
void deadline_start(struct run *run);

/* Adds to, or takes from, the number of reasons for which the clock stands still. */
void deadline_hold(struct run *run, int change);

uint64_t deadline_left_ms(const struct run *run);

/* Ends the run as `timeout`. */
void deadline_pass(struct run *run);
void deadline_cancel(struct run *run);

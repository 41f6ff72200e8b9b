/* Where a run's time went, for --timings. */
#pragma once

#include <stdint.h>

/* In the order in which they end. */
enum timing_step {
	TIMING_LOAD,
	TIMING_PLAN,
	TIMING_CGROUPS,
	TIMING_RECORD,
	TIMING_NAMESPACES,
	TIMING_ROOT,
	TIMING_CONFINE,
	TIMING_PAYLOAD,
	TIMING_EXIT,
	TIMING_COLLECT,
	TIMING_CLEAN,
	TIMING_RESULT,
	TIMING_STEPS
};

struct timings {
	int64_t start_us, ends_us[TIMING_STEPS];
};

/* Ends TIMING_LOAD, which is taken to be the CPU time so far. */
struct timings timings_begin(void);
void timings_mark(struct timings *timings, enum timing_step step);
void timings_say(const struct timings *timings);

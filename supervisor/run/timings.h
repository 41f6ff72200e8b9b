/* Where a run's time went, for --timings. */
#pragma once

#include <stdint.h>

/* In the order in which they end. */
enum phase {
	PHASE_LOAD,
	PHASE_PLAN,
	PHASE_CGROUPS,
	PHASE_RECORD,
	PHASE_NAMESPACES,
	PHASE_ROOT,
	PHASE_CONFINE,
	PHASE_PAYLOAD,
	PHASE_EXIT,
	PHASE_COLLECT,
	PHASE_CLEAN,
	PHASE_RESULT,
	PHASES
};

struct timings {
	int64_t start_us, ends_us[PHASES];
};

/* Ends PHASE_LOAD, which is taken to be the CPU time so far. */
struct timings timings_begin(void);
void timings_mark(struct timings *timings, enum phase phase);
void timings_say(const struct timings *timings);

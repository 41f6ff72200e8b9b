/* What a sandbox may use, and what it has used. */
#pragma once

#include <stdint.h>

struct resource_limits {
	uint64_t memory;
	uint64_t pids;
	double cpus;
};

struct resource_usage {
	uint64_t cpu_ms;
	uint64_t memory_now, memory_peak;
	uint64_t pids_peak;
	uint64_t oom_kills;
	uint64_t refused_forks;
	/* A bit for each enum scratch_place that has been full, of those that `open_places` lacks.
	 */
	uint64_t full_places;
	/* It has ended before all that its payload had sent could reach the gate. */
	uint64_t has_unsent_traffic;
};

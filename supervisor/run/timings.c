#include "supervisor/run/timings.h"

#include "base/clock.h"
#include "supervisor/caller/say.h"

#include <time.h>

static const char *const names[TIMING_STEPS] = {
	[TIMING_LOAD] = "load the program and profile",
	[TIMING_PLAN] = "lease and plan",
	[TIMING_CGROUPS] = "cgroups",
	[TIMING_RECORD] = "begin the record",
	[TIMING_NAMESPACES] = "namespaces",
	[TIMING_ROOT] = "root and user namespace",
	[TIMING_CONFINE] = "credentials, Landlock, seccomp",
	[TIMING_PAYLOAD] = "payload",
	[TIMING_EXIT] = "end the namespaces and helpers",
	[TIMING_COLLECT] = "outputs",
	[TIMING_CLEAN] = "remove the cgroups and lease",
	[TIMING_RESULT] = "result",
};

struct timings timings_begin(void)
{
	int64_t now = clock_monotonic_us();
	return (struct timings){now - clock() * 1000000 / CLOCKS_PER_SEC, {[TIMING_LOAD] = now}};
}

void timings_mark(struct timings *timings, enum timing_step step)
{
	timings->ends_us[step] = clock_monotonic_us();
}

/* A step that overlapped a longer one before it has cost nothing. */
void timings_say(const struct timings *timings)
{
	int64_t reached = timings->start_us;
	for (enum timing_step step = 0; step < TIMING_STEPS; step++) {
		int64_t spent =
			timings->ends_us[step] > reached ? timings->ends_us[step] - reached : 0;
		if (timings->ends_us[step])
			say("%9.2f ms  %s", (double)spent / 1000, names[step]);
		reached += spent;
	}
	say("%9.2f ms  in all", (double)(reached - timings->start_us) / 1000);
}

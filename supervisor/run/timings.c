#include "supervisor/run/timings.h"

#include "base/clock.h"
#include "supervisor/say.h"

#include <time.h>

static const char *const names[PHASES] = {
	[PHASE_LOAD] = "load the program and profile",
	[PHASE_PLAN] = "lease and plan",
	[PHASE_CGROUPS] = "cgroups",
	[PHASE_RECORD] = "begin the record",
	[PHASE_NAMESPACES] = "namespaces",
	[PHASE_ROOT] = "root and user namespace",
	[PHASE_CONFINE] = "credentials, Landlock, seccomp",
	[PHASE_PAYLOAD] = "payload",
	[PHASE_EXIT] = "end the namespaces and helpers",
	[PHASE_COLLECT] = "outputs",
	[PHASE_CLEAN] = "remove the cgroups and lease",
	[PHASE_RESULT] = "result",
};

struct timings timings_begin(void)
{
	int64_t now = clock_monotonic_us();
	return (struct timings){now - clock() * 1000000 / CLOCKS_PER_SEC, {[PHASE_LOAD] = now}};
}

void timings_mark(struct timings *timings, enum phase phase)
{
	timings->ends_us[phase] = clock_monotonic_us();
}

/* A phase that overlapped a longer one before it has cost nothing. */
void timings_say(const struct timings *timings)
{
	int64_t reached = timings->start_us;
	for (enum phase phase = 0; phase < PHASES; phase++) {
		int64_t spent =
			timings->ends_us[phase] > reached ? timings->ends_us[phase] - reached : 0;
		if (timings->ends_us[phase])
			say("%9.2f ms  %s", (double)spent / 1000, names[phase]);
		reached += spent;
	}
	say("%9.2f ms  in all", (double)(reached - timings->start_us) / 1000);
}

#include "supervisor/run/limits.h"

#include "base/units.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/signals.h"
#include "supervisor/run/watch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { OOM_LOOK_MS = 2, OOM_LOOKS = 500, SCRATCH_LOOK_MS = 2 };

static const struct {
	const char *name;
	const char *option;
} scratch_limits[SCRATCH_PLACES] = {
	[SCRATCH_DOWNLOADS] = {"downloads", "--max-download"},
	[SCRATCH_HOME] = {"scratch", "--scratch"},
	[SCRATCH_TMP] = {"scratch", "--scratch"},
	[SCRATCH_SHM] = {"shm", "--shm-size"},
};

static bool stop_if_oom(struct run *run)
{
	run->limits.usage = cgroup_read_usage(&run->slot.cgroup);
	if (run->limits.usage.oom_kills)
		loop_stop(run, SIGKILL, REASON_OOM, EXIT_SIGNAL_BASE + SIGKILL, "out of memory");
	return run->limits.usage.oom_kills;
}

static void look_for_oom(struct run *run)
{
	if (!stop_if_oom(run) && run->limits.oom_looks-- > 0)
		watch_arm(run->limits.oom_timer, OOM_LOOK_MS);
}

/* The event comes before the kill, and also when a cgroup above ours is the one that is full. */
static void on_oom_event(struct run *run)
{
	uint64_t count;
	if (read(run->limits.oom, &count, sizeof count) < 0)
		return;
	run->limits.oom_looks = OOM_LOOKS;
	look_for_oom(run);
}

static void note_full_places(struct run *run)
{
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		run->limits.was_full[place] |= scratch_is_full(run->plan.scratch[place]);
}

/* A program that gets ENOSPC often deletes its file, so a look at the end would miss it. Each
 * request gives one signal, and the timer limits their rate. */
static void await_writes(struct run *run)
{
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (!run->limits.was_full[place])
			fcntl(run->plan.scratch[place], F_NOTIFY, DN_MODIFY | DN_CREATE);
	note_full_places(run);
}

void limits_look_at_scratch(struct run *run)
{
	note_full_places(run);
	watch_arm(run->limits.scratch_timer, SCRATCH_LOOK_MS);
}

int limits_watch(struct run *run, struct error *err)
{
	run->limits.oom_timer = watch_timer(run, look_for_oom);
	run->limits.scratch_timer = watch_timer(run, await_writes);
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (fcntl(run->plan.scratch[place], F_SETSIG, SIGNAL_SCRATCH) < 0)
			return error_system(err, "cannot watch %s", scratch_path(place));
	await_writes(run);
	TRY(cgroup_watch_oom(&run->slot.cgroup, &run->limits.oom, err));
	return run->limits.oom < 0 ? 0 : watch_fd(run, run->limits.oom, on_oom_event, err);
}

void limits_measure(struct run *run)
{
	note_full_places(run);
	stop_if_oom(run);
}

static void name_limit(struct list *names, struct list *phrases, const char *name, const char *what,
                       const char *size, const char *option)
{
	if (!list_has(names, name))
		list_add(names, name);
	list_format(phrases, "%shit the %s limit of %s (%s)", what, name, size, option);
}

static void name_network_limits(const struct run *run, struct list *names, struct list *phrases)
{
	const bool *hit = run->network.limits_hit;
	if (hit[GATE_LIMIT_TRANSFER])
		name_limit(
			names, phrases, "transfer", "",
			units_size_text(json_count(run->request->profile, "limits.transfer")).text,
			"--max-transfer");
	if (hit[GATE_LIMIT_CONNECTIONS])
		name_limit(names, phrases, "connections", "", "the gate",
		           "too many were open at once");
	if (hit[GATE_LIMIT_NAMES])
		name_limit(names, phrases, "names", "", "the gate", "too many were looked up");
}

void limits_report(const struct run *run, struct list *phrases)
{
	const struct cgroup_usage *usage = &run->limits.usage;
	const struct plan *plan = &run->plan;
	cJSON *figures = json_get(run->result, "usage");
	json_set_count(figures, "cpu_ms", usage->cpu_ms);
	json_set_count(figures, "memory_peak", usage->memory_peak);
	json_set_count(figures, "pids_peak", usage->pids_peak);

	AUTO_LIST struct list names = json_strings(run->result, "limits_hit");
	AUTO_FREE char *pids = mem_format("%lu", plan->limits.pids);
	if (run->ending.reason == REASON_TIMEOUT)
		name_limit(&names, phrases, "time", "", units_time_text(plan->time_ms).text,
		           "--timeout");
	if (usage->oom_kills)
		name_limit(&names, phrases, "memory", "", units_size_text(plan->limits.memory).text,
		           "--memory");
	if (usage->refused_forks)
		name_limit(&names, phrases, "pids", "", pids, "--pids-limit");
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++) {
		AUTO_FREE char *what = mem_format("%s was full: ", scratch_path(place));
		if (run->limits.was_full[place])
			name_limit(&names, phrases, scratch_limits[place].name, what,
			           units_size_text(plan->scratch_sizes[place]).text,
			           scratch_limits[place].option);
	}
	name_network_limits(run, &names, phrases);
	json_set(run->result, "limits_hit", json_new_strings(&names));
}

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
	[SCRATCH_DEBUG] = {"debug", "limits.debug"},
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
		if (run->plan.scratch[place] >= 0 &&
		    fcntl(run->plan.scratch[place], F_SETSIG, SIGNAL_SCRATCH) < 0)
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

void limits_stop_watching(struct run *run)
{
	uv_timer_stop(run->limits.oom_timer);
	watch_forget(run, run->limits.oom);
}

/* Takes over `remark`. */
static void name_limit(struct run *run, const char *name, char *remark)
{
	AUTO_FREE char *owned = remark;
	AUTO_LIST struct list names = json_strings(run->result, "limits_hit");
	if (!list_has(&names, name))
		cJSON_AddItemToArray(json_get(run->result, "limits_hit"), cJSON_CreateString(name));
	list_add(&run->remarks, remark);
	struct error ignored;
	cJSON *fields = cJSON_CreateObject();
	json_set_text(fields, "limit", name);
	json_set_text(fields, "detail", remark);
	events_add(&run->events, "limit", fields, &ignored);
}

static void name_size_limit(struct run *run, const char *name, const char *option)
{
	uint64_t size = json_count(json_get(run->request->profile, "limits"), name);
	name_limit(run, name,
	           mem_format("hit the %s limit of %s (%s)", name, units_size_text(size).text,
	                      option));
}

void limits_report(struct run *run)
{
	const struct cgroup_usage *usage = &run->limits.usage;
	const struct plan *plan = &run->plan;
	const bool *in_gate = run->network.limits_hit;
	cJSON *figures = json_get(run->result, "usage");
	json_set_count(figures, "cpu_ms", usage->cpu_ms);
	json_set_count(figures, "memory_peak", usage->memory_peak);
	json_set_count(figures, "pids_peak", usage->pids_peak);

	if (run->ending.reason == REASON_TIMEOUT)
		name_limit(run, "time", mem_strdup("hit the time limit (--timeout)"));
	if (usage->oom_kills)
		name_size_limit(run, "memory", "--memory");
	if (usage->refused_forks)
		name_limit(
			run, "pids",
			mem_format("hit the pids limit of %lu (--pids-limit)", plan->limits.pids));
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (run->limits.was_full[place])
			name_limit(run, scratch_limits[place].name,
			           mem_format("%s was full: hit the %s limit of %s (%s)",
			                      scratch_path(place), scratch_limits[place].name,
			                      units_size_text(plan->scratch_sizes[place]).text,
			                      scratch_limits[place].option));
	if (in_gate[GATE_LIMIT_TRANSFER])
		name_size_limit(run, "transfer", "--max-transfer");
	if (in_gate[GATE_LIMIT_CONNECTIONS])
		name_limit(run, "connections", mem_strdup("hit the limit on open connections"));
	if (in_gate[GATE_LIMIT_NAMES])
		name_limit(run, "names", mem_strdup("hit the limit on names"));
	if (run->limits.too_many_questions)
		name_limit(run, "questions", mem_strdup("hit the limit on questions"));
	if (run->limits.log_was_full)
		name_size_limit(run, "log",
		                "limits.log; output.log is cut, and the streams are whole");
	if (json_first(run->events.dropped))
		name_limit(run, "events", mem_strdup("hit the limit on events of one kind"));
}

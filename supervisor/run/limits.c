#include "supervisor/run/limits.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "supervisor/control/signals.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

#include <fcntl.h>
#include <float.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	OOM_LOOK_MS = 2,
	OOM_LOOKS = 500,
	SCRATCH_LOOK_MS = 2,
	FULL_LOOK_MS = 10,
	MAX_FULL_SPANS = 64
};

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

/* On the clock that stamps files, which advances in ticks of a few milliseconds. */
static double file_clock_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return collector_time_ms(now);
}

/* Holds the payload until the next tick, so that a file which it writes after making room has a
 * later time than one that was cut. Returns a time that lies between the two. */
static double await_next_tick(struct run *run, double seen_full_ms)
{
	struct error ignored;
	if (run->paused || !run->init.pid || cgroup_freeze(&run->slot.cgroup, true, &ignored) < 0)
		return seen_full_ms;
	if (scratch_is_full(run->plan.scratch[SCRATCH_DOWNLOADS])) {
		for (double frozen_ms = file_clock_ms(); file_clock_ms() == frozen_ms;)
			clock_sleep_ms(1);
		seen_full_ms = file_clock_ms();
	}
	if (cgroup_freeze(&run->slot.cgroup, false, &ignored) < 0)
		loop_fail(run, ignored.text);
	return seen_full_ms;
}

/* Keeps the spans of time in which a file may have been cut. */
static void note_downloads(struct run *run)
{
	struct limits *limits = &run->limits;
	double now = file_clock_ms();
	bool was_full = limits->is_full;
	limits->is_full = scratch_is_full(run->plan.scratch[SCRATCH_DOWNLOADS]);
	if (!limits->is_full) {
		limits->had_room_ms = now;
		return;
	}
	limits->was_full[SCRATCH_DOWNLOADS] = true;
	if (!was_full && json_length(limits->full_spans) < MAX_FULL_SPANS) {
		cJSON *span = cJSON_CreateObject();
		json_set(span, "from", cJSON_CreateNumber(limits->had_room_ms));
		cJSON_AddItemToArray(limits->full_spans, span);
		now = await_next_tick(run, now);
	}
	cJSON *last =
		cJSON_GetArrayItem(limits->full_spans, (int)json_length(limits->full_spans) - 1);
	json_set(last, "until", cJSON_CreateNumber(run->init.pid ? now : DBL_MAX / 2));
}

static bool tracks_downloads(const struct run *run)
{
	return run->limits.full_spans != NULL;
}

static void note_full_places(struct run *run)
{
	if (tracks_downloads(run))
		note_downloads(run);
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		run->limits.was_full[place] |= scratch_is_full(run->plan.scratch[place]);
}

/* A program that gets ENOSPC often deletes its file, so a look at the end would miss it. Each
 * request gives one signal, and the timer limits their rate. */
static void await_writes(struct run *run)
{
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (!run->limits.was_full[place] ||
		    (place == SCRATCH_DOWNLOADS && tracks_downloads(run)))
			fcntl(run->plan.scratch[place], F_NOTIFY, DN_MODIFY | DN_CREATE);
	note_full_places(run);
	/* A write that fails gives no signal. */
	if (run->limits.is_full && run->init.pid)
		watch_arm(run->limits.scratch_timer, FULL_LOOK_MS);
}

void limits_look_at_scratch(struct run *run)
{
	if (!run->init.pid)
		return;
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
	if (json_first(json_get(run->options->profile, "outputs")))
		run->limits.full_spans = cJSON_CreateArray();
	await_writes(run);
	TRY(cgroup_watch_oom(&run->slot.cgroup, &run->limits.oom, err));
	return run->limits.oom < 0 ? 0 : watch_fd(run, run->limits.oom, on_oom_event, err);
}

void limits_measure(struct run *run)
{
	note_full_places(run);
	stop_if_oom(run);
}

int limits_allow_for(struct run *run, int fd, struct error *err)
{
	struct limits *limits = &run->limits;
	struct statfs filesystem;
	struct stat status;
	if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
	    fstatfs(fd, &filesystem) < 0 ||
	    (filesystem.f_type != TMPFS_MAGIC && filesystem.f_type != RAMFS_MAGIC))
		return 0;
	AUTO_FREE char *device = mem_format("%lu", status.st_dev);
	if (list_has(&limits->in_memory, device))
		return 0;
	list_add(&limits->in_memory, device);
	/* One with no size of its own can take all the memory that there is. */
	uint64_t blocks =
		filesystem.f_blocks ? filesystem.f_blocks : (uint64_t)sysconf(_SC_PHYS_PAGES);
	limits->in_memory_size += blocks * (uint64_t)filesystem.f_bsize;
	return cgroup_limit_helpers(&run->slot.cgroup, limits->in_memory_size, err);
}

int limits_allow_for_destinations(struct run *run, struct error *err)
{
	TRY(limits_allow_for(run, STDOUT_FILENO, err));
	TRY(limits_allow_for(run, STDERR_FILENO, err));
	return limits_allow_for(run, run->record.dir, err);
}

void limits_free(struct limits *limits)
{
	fd_close(&limits->oom);
	json_release(&limits->full_spans);
	list_free(&limits->in_memory);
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
	uint64_t size = json_count(json_get(run->options->profile, "limits"), name);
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
		name_size_limit(
			run, "log",
			"limits.log; output.log lacks its middle, and the streams are whole");
	if (json_first(run->events.dropped))
		name_limit(run, "events", mem_strdup("hit the limit on events of one kind"));
}

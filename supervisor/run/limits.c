#include "supervisor/run/limits.h"

#include "base/clock.h"
#include "base/units.h"

#include <fcntl.h>
#include <float.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	OOM_LOOK_MS = 2,
	OOM_LOOKS = 500,
	SCRATCH_LOOK_MS = 2,
	FULL_LOOK_MS = 10,
	SUBFOLDER_LOOK_MS = 20,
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
	[SCRATCH_WORKSPACE] = {"scratch", "--scratch"},
	[SCRATCH_LOGIN] = {"scratch", "the room for --login is fixed"},
	[SCRATCH_READY] = {"scratch", "the room in " ROOT_READY " is fixed"},
	[SCRATCH_TAKEN] = {"scratch", "the room for secrets is fixed"},
};

/* A place from which files can leave, and the spans of time in which it may have cut one. */
struct exit_place {
	enum scratch_place place;
	/* NULL if no file can leave it in this run. */
	cJSON *spans;
	bool is_full;
	double had_room_ms;
};

struct limits {
	const struct run_context *context;
	struct lifecycle *lifecycle;
	struct sessions *sessions;
	const int *places;
	int oom_events;
	unsigned oom_looks;
	struct timer *oom_timer, *scratch_timer;
	bool was_full[SCRATCH_PLACES];
	struct exit_place downloads, workspace;
	/* Owns their spans. */
	cJSON *full_spans;
};

/* Whether the place has run out of bytes or of inodes. */
static bool is_full(const struct limits *limits, enum scratch_place place)
{
	struct statfs status;
	return limits->places[place] >= 0 && fstatfs(limits->places[place], &status) == 0 &&
	       (!status.f_bavail || !status.f_ffree);
}

static void look_for_oom(void *owner)
{
	struct limits *limits = owner;
	bool found = sessions_look_for_oom(limits->sessions) ||
	             lifecycle_look_for_oom(limits->lifecycle);
	if (!found && limits->oom_looks-- > 0)
		timer_start(limits->oom_timer, OOM_LOOK_MS);
}

/* The event comes before the kill, and also when a cgroup above ours is the one that is full. */
static void on_oom_event(void *owner, int fd)
{
	struct limits *limits = owner;
	uint64_t count;
	if (read(fd, &count, sizeof count) < 0)
		return;
	limits->oom_looks = OOM_LOOKS;
	look_for_oom(limits);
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
static double await_next_tick(const struct limits *limits, enum scratch_place place,
                              double seen_full_ms)
{
	struct error err;
	struct sandbox *sandbox = lifecycle_sandbox(limits->lifecycle);
	if (!sandbox || lifecycle_is_paused(limits->lifecycle) ||
	    sandbox->ops->freeze(sandbox, true, &err) < 0)
		return seen_full_ms;
	if (is_full(limits, place)) {
		for (double frozen_ms = file_clock_ms(); file_clock_ms() == frozen_ms;)
			clock_sleep_ms(1);
		seen_full_ms = file_clock_ms();
	}
	if (sandbox->ops->freeze(sandbox, false, &err) < 0)
		sink_fail(limits->context->sink, err.text);
	return seen_full_ms;
}

static void note_spans(struct limits *limits, struct exit_place *way_out)
{
	if (!way_out->spans)
		return;
	double now = file_clock_ms();
	bool was_full = way_out->is_full;
	way_out->is_full = is_full(limits, way_out->place);
	if (!way_out->is_full) {
		way_out->had_room_ms = now;
		return;
	}
	limits->was_full[way_out->place] = true;
	if (!was_full && json_length(way_out->spans) < MAX_FULL_SPANS) {
		cJSON *span = cJSON_CreateObject();
		json_set(span, "from", cJSON_CreateNumber(way_out->had_room_ms));
		cJSON_AddItemToArray(way_out->spans, span);
		now = await_next_tick(limits, way_out->place, now);
	}
	cJSON *last = cJSON_GetArrayItem(way_out->spans, (int)json_length(way_out->spans) - 1);
	json_set(last, "until",
	         cJSON_CreateNumber(lifecycle_sandbox(limits->lifecycle) ? now : DBL_MAX / 2));
}

static void note_full_places(struct limits *limits)
{
	note_spans(limits, &limits->downloads);
	note_spans(limits, &limits->workspace);
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		limits->was_full[place] |= is_full(limits, place);
}

/* A write in a subfolder gives no signal. A workspace's files are all in one. */
static bool has_subfolders(const struct limits *limits, const struct exit_place *way_out)
{
	struct stat top;
	return way_out->spans && fstat(limits->places[way_out->place], &top) == 0 &&
	       top.st_nlink > 2;
}

/* A program that gets ENOSPC often deletes its file, so a look at the end would miss it. Each
 * request gives one signal, and the timer limits their rate. */
static void await_writes(void *owner)
{
	struct limits *limits = owner;
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (limits->places[place] >= 0 &&
		    (!limits->was_full[place] ||
		     (place == SCRATCH_DOWNLOADS && limits->downloads.spans)))
			fcntl(limits->places[place], F_NOTIFY, DN_MODIFY | DN_CREATE);
	note_full_places(limits);
	/* A write that fails gives no signal. */
	if (limits->downloads.is_full || limits->workspace.is_full)
		timer_start(limits->scratch_timer, FULL_LOOK_MS);
	else if (has_subfolders(limits, &limits->downloads) ||
	         has_subfolders(limits, &limits->workspace))
		timer_start(limits->scratch_timer, SUBFOLDER_LOOK_MS);
}

struct limits *limits_new(const struct run_context *context, struct lifecycle *lifecycle,
                          struct sessions *sessions, const int places[SCRATCH_PLACES])
{
	struct limits *limits = mem_alloc(sizeof *limits);
	*limits = (struct limits){.context = context,
	                          .lifecycle = lifecycle,
	                          .sessions = sessions,
	                          .places = places,
	                          .oom_events = -1,
	                          .oom_timer = timer_new(context->loop, look_for_oom, limits),
	                          .scratch_timer = timer_new(context->loop, await_writes, limits),
	                          .downloads.place = SCRATCH_DOWNLOADS,
	                          .workspace.place = SCRATCH_WORKSPACE,
	                          .full_spans = cJSON_CreateObject()};
	if (context->settings->outputs.count || context->options->is_open)
		limits->downloads.spans = cJSON_AddArrayToObject(limits->full_spans, "downloads");
	if (context->settings->workspace)
		limits->workspace.spans = cJSON_AddArrayToObject(limits->full_spans, "workspace");
	return limits;
}

void limits_free(struct limits **limits)
{
	if (*limits)
		json_release(&(*limits)->full_spans);
	mem_release(limits);
}

int limits_watch(struct limits *limits, int oom_events, struct error *err)
{
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (limits->places[place] >= 0 &&
		    fcntl(limits->places[place], F_SETSIG, SIGNAL_SCRATCH) < 0)
			return error_system(err, "cannot watch %s", scratch_path(place));
	await_writes(limits);
	limits->oom_events = oom_events;
	return oom_events < 0
	               ? 0
	               : loop_watch(limits->context->loop, oom_events, on_oom_event, limits, err);
}

void limits_look_at_scratch(struct limits *limits)
{
	if (!lifecycle_sandbox(limits->lifecycle))
		return;
	note_full_places(limits);
	timer_start(limits->scratch_timer, SCRATCH_LOOK_MS);
}

void limits_finish(struct limits *limits)
{
	note_full_places(limits);
	timer_stop(limits->oom_timer);
	timer_stop(limits->scratch_timer);
	loop_forget(limits->context->loop, limits->oom_events);
}

cJSON *limits_full_spans(const struct limits *limits)
{
	return limits->full_spans;
}

PRINTF_LIKE(3, 4) static void name_limit(cJSON *list, const char *name, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *detail = mem_vformat(format, args);
	va_end(args);
	cJSON *entry = cJSON_CreateObject();
	json_set_text(entry, "limit", name);
	json_set_text(entry, "detail", detail);
	cJSON_AddItemToArray(list, entry);
}

static void name_size_limit(cJSON *list, const char *name, uint64_t size, const char *option)
{
	name_limit(list, name, "hit the %s limit of %s (%s)", name, units_size_text(size).text,
	           option);
}

static const char *name_place(const struct plan *plan, enum scratch_place place)
{
	return plan->image && place == SCRATCH_HOME ? "the space for changes to the image"
	                                            : scratch_path(place);
}

cJSON *limits_list(const struct limits *limits, const struct resource_usage *usage)
{
	struct sink *sink = limits->context->sink;
	const struct limits_settings *set = &limits->context->settings->limits;
	const bool *hit = sink_reported(sink)->limits_hit;
	cJSON *list = cJSON_CreateArray();
	if (hit[LIMIT_IDLE])
		name_limit(list, "idle", "hit the idle limit (--idle)");
	else if (sink_reported(sink)->ending.reason == REASON_TIMEOUT)
		name_limit(list, "time", "hit the time limit (--timeout)");
	if (usage->oom_kills || hit[LIMIT_MEMORY])
		name_size_limit(list, "memory", set->memory, "--memory");
	if (usage->refused_forks)
		name_limit(list, "pids", "hit the pids limit of %lu (--pids-limit)", set->pids);
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		if (limits->was_full[place] || usage->full_places >> place & 1)
			name_limit(
				list, scratch_limits[place].name,
				"%s was full: hit the %s limit of %s (%s)",
				name_place(limits->context->plan, place),
				scratch_limits[place].name,
				units_size_text(limits->context->plan->scratch_sizes[place]).text,
				scratch_limits[place].option);
	if (hit[LIMIT_TRANSFER])
		name_size_limit(list, "transfer", set->transfer, "--max-transfer");
	if (hit[LIMIT_CONNECTIONS])
		name_limit(list, "connections", "hit the limit on open connections");
	if (hit[LIMIT_NAMES])
		name_limit(list, "names", "hit the limit on names");
	if (hit[LIMIT_QUESTIONS])
		name_limit(list, "questions", "hit the limit on questions");
	if (hit[LIMIT_LOG])
		name_size_limit(
			list, "log", set->log,
			"limits.log; output.log lacks its middle, and the streams are whole");
	if (json_first(sink_dropped(sink)))
		name_limit(list, "events", "hit the limit on events of one kind");
	return list;
}

void limits_report(struct limits *limits)
{
	struct sink *sink = limits->context->sink;
	const struct resource_usage *usage = &lifecycle_outcome(limits->lifecycle)->usage;
	cJSON *figures = json_get(sink_result(sink), "usage");
	json_set_count(figures, "cpu_ms", usage->cpu_ms);
	json_set_count(figures, "memory_peak", usage->memory_peak);
	json_set_count(figures, "pids_peak", usage->pids_peak);
	if (usage->has_unsent_traffic)
		sink_remark(
			sink,
			"the payload's last traffic did not reach the gate in time, and is lost");
	AUTO_JSON cJSON *hit = limits_list(limits, usage);
	JSON_EACH (entry, hit) {
		AUTO_LIST struct list names = json_strings(sink_result(sink), "limits_hit");
		const char *name = json_text(entry, "limit", "");
		if (!list_has(&names, name))
			cJSON_AddItemToArray(json_get(sink_result(sink), "limits_hit"),
			                     json_new_text(name));
		sink_remark(sink, "%s", json_text(entry, "detail", ""));
		sink_event(sink, "limit", cJSON_Duplicate(entry, true));
	}
}

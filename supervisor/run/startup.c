#include "supervisor/run/startup.h"

#include "base/clock.h"
#include "base/units.h"
#include "supervisor/caller/detach.h"
#include "supervisor/caller/notify.h"

enum { LOOK_MS = 5 };

struct startup {
	const struct run_context *context;
	struct startup_parts parts;
	/* In an open sandbox, no payload starts the display. */
	struct service display;
	bool has_started_display;
	struct timer *looking, *idling;
};

static void look_for_use(void *owner)
{
	struct startup *startup = owner;
	struct sink *sink = startup->context->sink;
	const struct reported *reported = sink_reported(sink);
	uint64_t limit = startup->context->settings->limits.idle;
	uint64_t unused = reported->uses ? 0 : clock_monotonic_ms() - reported->last_use_ms;
	if (!sink_is_in(sink, PHASE_RUNNING))
		return;
	if (unused < limit) {
		timer_start(startup->idling, limit - unused);
		return;
	}
	sink_hit_limit(sink, LIMIT_IDLE);
	sink_stop(sink, REASON_TIMEOUT, "the sandbox was not used for %s",
	          units_time_text(limit).text);
}

static cJSON *make_handle(const struct run_context *context, const struct cdp *cdp)
{
	cJSON *handle = cJSON_CreateObject();
	json_set_text(handle, "id", context->id);
	const char *url = cdp && sink_is_taken(context->sink) ? cdp_url(cdp) : NULL;
	json_set(handle, "cdp_url", url ? cJSON_CreateString(url) : cJSON_CreateNull());
	json_set_text(handle, "state", cdp ? "open" : "already_done");
	json_set(handle, "published",
	         cJSON_Duplicate(json_get(sink_result(context->sink), "network.published"), true));
	return handle;
}

char *startup_announcement(const struct run_context *context, const struct cdp *cdp)
{
	AUTO_JSON cJSON *handle = context->options->is_open ? make_handle(context, cdp) : NULL;
	return handle ? json_format(handle, false) : mem_format("%s\n", context->id);
}

static void start_idle_clock(struct startup *startup)
{
	const struct run_context *context = startup->context;
	sink_note_use(context->sink, 0);
	if (context->options->is_open && context->settings->limits.idle)
		look_for_use(startup);
}

cJSON *startup_hand_over(struct startup *startup)
{
	cJSON *handle = make_handle(startup->context, startup->parts.cdp);
	connections_set_handle(startup->parts.connections, handle);
	start_idle_clock(startup);
	return handle;
}

static void become_ready(struct startup *startup)
{
	const struct run_context *context = startup->context;
	AUTO_FREE char *announcement = startup_announcement(context, startup->parts.cdp);
	AUTO_JSON cJSON *handle =
		context->options->is_open ? make_handle(context, startup->parts.cdp) : NULL;
	if (handle)
		connections_announce(startup->parts.connections, handle);
	notify_ready(*startup->parts.service_manager, context->id);
	/* Nobody would know of an open sandbox whose caller has gone, nor close it. */
	if (context->options->detached && !detach_release_caller(announcement) &&
	    context->options->is_open)
		sink_stop(context->sink, REASON_STOPPED, "stopped because its caller has ended");
	if (sink_is_taken(context->sink))
		start_idle_clock(startup);
}

/* Returns 1 once everything is up. */
static int go_on(struct startup *startup, struct error *err)
{
	const struct run_context *context = startup->context;
	if (context->settings->display && context->options->is_open &&
	    !startup->has_started_display) {
		startup->has_started_display = true;
		TRY(sessions_start_service(startup->parts.sessions, &context->plan->command,
		                           &startup->display, err));
	}
	if (startup->display.failure.code)
		return error_set(err, ECHILD, "%s; `paddock logs %s` has what it printed",
		                 startup->display.failure.text, context->id);
	if (context->settings->display && !file_exists(*startup->parts.ready, READY_FILE))
		return 0;
	TRY(cdp_start(startup->parts.cdp, err));
	return !cdp_is_starting(startup->parts.cdp);
}

static void look(void *owner)
{
	struct startup *startup = owner;
	struct sink *sink = startup->context->sink;
	struct error err;
	if (!sink_is_in(sink, PHASE_RUNNING))
		return;
	int is_up = go_on(startup, &err);
	if (is_up < 0)
		sink_fail(sink, err.text);
	else if (is_up)
		become_ready(startup);
	else
		timer_start(startup->looking, LOOK_MS);
}

struct startup *startup_new(const struct run_context *context, const struct startup_parts *parts)
{
	struct startup *startup = mem_alloc(sizeof *startup);
	*startup = (struct startup){.context = context,
	                            .parts = *parts,
	                            .display = {.name = "the display", .forks = true},
	                            .looking = timer_new(context->loop, look, startup),
	                            .idling = timer_new(context->loop, look_for_use, startup)};
	return startup;
}

void startup_begin(struct startup *startup)
{
	look(startup);
}

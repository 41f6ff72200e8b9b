#include "supervisor/run/parts.h"

/* How long the browser of --cdp has to save its login; at a close, a download's check too. */
enum { BROWSER_STOP_MS = 2000, BROWSER_CLOSE_MS = 120000 };

static void on_started(void *owner, int listener)
{
	struct run_parts *parts = owner;
	console_started(parts->console, listener);
	copies_list_workspace(parts->copies);
	if (!parts->standby)
		capture_start(parts->capture);
	startup_begin(parts->startup);
}

static void on_ended(void *owner)
{
	struct run_parts *parts = owner;
	limits_finish(parts->limits);
	cdp_end(parts->cdp);
	copies_end_all(parts->copies);
	console_ended(parts->console);
}

static void end_network(void *owner, bool at_once)
{
	network_end(((struct run_parts *)owner)->network, at_once);
}

static bool has_network(void *owner)
{
	return network_has_gate(((struct run_parts *)owner)->network);
}

static void end_browser(void *owner, bool is_stop)
{
	cdp_finish(((struct run_parts *)owner)->cdp, is_stop ? BROWSER_STOP_MS : BROWSER_CLOSE_MS);
}

static bool has_browser(void *owner)
{
	return cdp_has_relay(((struct run_parts *)owner)->cdp);
}

static bool has_output(void *owner)
{
	return recorder_is_alive(console_recorder(((struct run_parts *)owner)->console));
}

static void drop_output(void *owner)
{
	console_drop_output(((struct run_parts *)owner)->console);
}

static void after_turn(void *owner)
{
	standby_go_on(((struct run_parts *)owner)->standby);
}

static const struct lifecycle_hooks hooks = {.started = on_started,
                                             .ended = on_ended,
                                             .end_network = end_network,
                                             .has_network = has_network,
                                             .end_browser = end_browser,
                                             .has_browser = has_browser,
                                             .has_output = has_output,
                                             .drop_output = drop_output,
                                             .after_turn = after_turn};

static void on_monitor_end(void *owner, int pidfd)
{
	const struct run_context *context = owner;
	struct error err;
	loop_forget(context->loop, pidfd);
	client_explain_end(context->monitor, &err);
	sink_fail(context->sink, err.text);
}

int parts_make(struct run_parts *parts, const struct parts_spec *spec, struct error *err)
{
	struct claim *claim = spec->claim;
	struct run_context *context = claim->context;
	struct payload_files *files = spec->files;
	TRY(loop_open(&context->loop, err));
	parts->lifecycle = lifecycle_new(
		&(struct lifecycle_spec){.loop = context->loop,
	                                 .sink = context->sink,
	                                 .time_ms = context->plan->time_ms,
	                                 .grace_ms = claim->settings.limits.grace,
	                                 .start_ms = context->plan->start_ms,
	                                 .allowance_ms = claim->settings.approval.total,
	                                 .is_open = context->options->is_open,
	                                 .hooks = &hooks,
	                                 .owner = parts});
	parts->console = console_new(context, parts->lifecycle);
	parts->sessions = sessions_new(context, parts->lifecycle, parts->console);
	parts->limits = limits_new(context, parts->lifecycle, parts->sessions, files->places);
	files->full_spans = limits_full_spans(parts->limits);
	parts->copies = copies_new(context, files);
	parts->cdp = cdp_new(context, &(struct cdp_parts){.lifecycle = parts->lifecycle,
	                                                  .sessions = parts->sessions,
	                                                  .copies = parts->copies,
	                                                  .login = claim->login});
	parts->capture = capture_new(context, parts->lifecycle);
	parts->startup = startup_new(
		context, &(struct startup_parts){.sessions = parts->sessions,
	                                         .cdp = parts->cdp,
	                                         .connections = parts->connections,
	                                         .ready = &files->places[SCRATCH_READY],
	                                         .service_manager = spec->service_manager});
	parts->network = network_new(context, parts->lifecycle, console_recorder(parts->console));
	if (context->options->is_pooled)
		parts->standby =
			standby_new(claim, &(struct standby_parts){.lifecycle = parts->lifecycle,
		                                                   .network = parts->network,
		                                                   .console = parts->console,
		                                                   .sessions = parts->sessions,
		                                                   .cdp = parts->cdp,
		                                                   .capture = parts->capture,
		                                                   .startup = parts->startup,
		                                                   .slot = spec->slot,
		                                                   .places = files->places});
	parts->server =
		server_new(context, &(struct server_parts){.lifecycle = parts->lifecycle,
	                                                   .network = parts->network,
	                                                   .sessions = parts->sessions,
	                                                   .copies = parts->copies,
	                                                   .limits = parts->limits,
	                                                   .capture = parts->capture,
	                                                   .connections = parts->connections,
	                                                   .standby = parts->standby});
	parts->triggers = stop_triggers_new(context);
	struct signal_targets targets = {.sink = context->sink,
	                                 .lifecycle = parts->lifecycle,
	                                 .console = parts->console,
	                                 .limits = parts->limits,
	                                 .triggers = parts->triggers};
	TRY(signals_watch(parts->signals, context->loop, &targets, err));
	return loop_watch(context->loop, client_pidfd(context->monitor), on_monitor_end, context,
	                  err);
}

void parts_free(struct run_parts *parts)
{
	stop_triggers_free(&parts->triggers);
	mem_release(&parts->startup);
	cdp_free(&parts->cdp);
	capture_free(&parts->capture);
	mem_release(&parts->copies);
	sessions_free(&parts->sessions);
	network_free(&parts->network);
	limits_free(&parts->limits);
	console_free(&parts->console);
	lifecycle_free(&parts->lifecycle);
}

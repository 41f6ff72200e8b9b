#include "supervisor/run/run.h"

#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/advice/missing.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/detach.h"
#include "supervisor/caller/notify.h"
#include "supervisor/caller/say.h"
#include "supervisor/control/connector.h"
#include "supervisor/control/slot.h"
#include "supervisor/outputs/checks.h"
#include "supervisor/outputs/outputs.h"
#include "supervisor/plan/image.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/prune.h"
#include "supervisor/run/activation.h"
#include "supervisor/run/claim.h"
#include "supervisor/run/nssdb.h"
#include "supervisor/run/parts.h"
#include "supervisor/run/report.h"
#include "supervisor/run/timings.h"
#include "supervisor/workload/trust.h"

struct run {
	struct run_context context;
	struct claim claim;
	struct timings timings;

	/* What is to be run. */
	struct run_images images;
	struct plan plan;
	char *command_on_host;

	/* What the run holds on the host. */
	struct slot slot;
	struct payload_files files;
	int oom_events, service_manager;
	/* Of a pooled sandbox, until the claimer has it: the socket from its connector. */
	int from_connector;

	struct run_parts parts;
};

static int read_options(struct run *run, struct error *err)
{
	struct claim *claim = &run->claim;
	const struct run_options *options = run->context.options;
	TRY(record_check_id(claim->id, err));
	/* `paddock mcp` makes up an id for each of its sandboxes. */
	if (options->is_pooled && !options->is_for_model &&
	    (options->id || options->again || options->repeats_approved))
		return error_invalid(err,
		                     "each sandbox of a pool is a run of its own; give id, again "
		                     "and repeat_approved when one is taken");
	if (options->result_file)
		TRY(caller_check_file(options->result_file, err));
	TRY(prune_read_limit(&claim->spec.state_limit, err));
	TRY(signals_block(&run->parts.signals, err));
	/* The monitor loads while the front goes on. */
	TRY(client_start(&run->context.monitor, err));
	run->context.backends = backends_new(run->context.monitor);
	/* What an open sandbox runs is chosen by each `paddock exec`. */
	AUTO_JSON cJSON *unused =
		options->is_open
			? cJSON_DetachItemFromObjectCaseSensitive(options->profile, "command")
			: NULL;
	if (json_first(unused))
		sink_note(run->context.sink, "the profile's command is not run in an open sandbox; "
		                             "`paddock exec` runs one");
	TRY(claim_read_profile(claim, err));
	if (claim->settings.limits.idle && !options->is_open)
		sink_note(run->context.sink, "--idle has no effect on a run that has a command");
	TRY(record_state_dir(true, &claim->spec.state_dir, err));
	run->context.state_dir = claim->spec.state_dir;
	return 0;
}

static bool is_stopped(void *owner)
{
	struct run *run = owner;
	signals_take_stop(run->parts.signals, run->context.sink);
	return sink_has_ending(run->context.sink) ||
	       stop_triggers_check_mark(&run->context, &(struct error){0}) < 0;
}

/* An image's digest is part of the job's identity, so the image comes before the id is claimed. */
static int identify(struct run *run, struct error *err)
{
	const struct run_options *options = run->context.options;
	struct progress progress = {
		.is_quiet = options->quiet, .is_stopped = is_stopped, .owner = run};
	TRY(images_open(&run->images, options, &run->claim.settings, run->context.state_dir,
	                progress, err));
	claim_identify(&run->claim);
	return 0;
}

static int make_plan(struct run *run, struct error *err)
{
	const struct run_options *options = run->context.options;
	const struct image *image = images_named(&run->images, run->claim.settings.image);
	AUTO_LIST struct list command = plan_image_command(image, &run->claim.settings);
	if (!options->is_open && (!command.count || !*command.items[0]))
		return error_invalid(err, "there is no command to run; give one after --, or set "
		                          "\"command\" in the profile");
	struct plan_context given = {.id = run->claim.id,
	                             .state_dir = run->context.state_dir,
	                             .image = image,
	                             .terminal = options->terminal,
	                             .is_open = options->is_open,
	                             .is_pooled = options->is_pooled,
	                             .learns = options->learns,
	                             .secrets = &run->claim.secrets};
	TRY(plan_make(&run->plan, &run->claim.settings, &given, err));
	EACH (note, run->plan.notes)
		sink_note(run->context.sink, "%s", *note);
	run->command_on_host =
		command.count && !image ? missing_find_on_host(command.items[0]) : NULL;
	return 0;
}

static int reserve(struct run *run, struct error *err)
{
	const struct run_context *context = &run->context;
	struct run_spec *spec = &run->claim.spec;
	struct slot_holder holder = {.state_dir = context->state_dir,
	                             .name = run->parts.standby ? context->id
	                                                        : path_name(run->claim.record.path),
	                             .is_pooled = run->parts.standby,
	                             .cgroup_parent = context->options->cgroup_parent,
	                             .waivable = run->claim.settings.waive,
	                             .result = run->claim.result,
	                             .lends_uid = run->plan.lends_uid};
	TRY(slot_take(&run->slot, err));
	spec->lease_path = lease_path(run->slot.lease.slot, "");
	spec->socket_path = lease_path(run->slot.lease.slot, SLOT_SOCKET_SUFFIX);
	/* No other record is read from here on. */
	parser_stop();
	/* The run listens before it is listed, so whoever finds it can stop it. */
	TRY(server_listen(run->parts.server, run->slot.lease.slot, err));
	TRY(slot_assign(&run->slot, context->monitor, &holder, err));
	report_mode(context, run->slot.has_waived);
	TRY(stop_triggers_watch(run->parts.triggers, spec->stop_files, err));
	TRY(network_publish(run->parts.network, err));
	timings_mark(&run->timings, TIMING_PLAN);
	TRY(client_make_cgroups(context->monitor, run->plan.host_limits, &run->oom_events, err));
	timings_mark(&run->timings, TIMING_CGROUPS);
	return cdp_prepare(run->parts.cdp, err);
}

/* Completes the plan with what only a command or another process can tell: the runtimes' variables
 * and the gate's authorities. Stores the certificates that browsers are to trust. */
static int complete_plan(struct run *run, char **for_browsers, struct error *err)
{
	const struct run_context *context = &run->context;
	AUTO_LIST struct list activated = {0};
	TRY(activation_run(context, &activated, err));
	activation_apply(&activated, &run->claim.settings, &run->plan);
	TRY(checks_prepare(context, &activated, err));
	TRY(network_start_early(run->parts.network, run->claim.vault, err));
	fd_close(&run->claim.vault);
	*for_browsers = mem_format("%s%s", run->plan.certificates,
	                           network_authority(run->parts.network, GATE_FOR_SITES));
	return trust_add(&run->plan, *for_browsers,
	                 network_authority(run->parts.network, GATE_FOR_APIS), err);
}

static int create_sandbox(struct run *run, struct error *err)
{
	const struct run_context *context = &run->context;
	AUTO_FREE char *for_browsers = NULL;
	AUTO_LIST struct list notes = {0};
	TRY(complete_plan(run, &for_browsers, err));
	TRY(nssdb_add(context, for_browsers, &run->plan, err));
	TRY(backends_define(context->backends, ROLE_PAYLOAD, &run->plan, err));
	/* The monitor has the mounts' sources now. */
	root_free(&run->plan.sandbox.root);
	TRY(backends_create(context->backends, ROLE_PAYLOAD, &run->files.sandbox, &notes, err));
	EACH (note, notes)
		sink_note(context->sink, "%s", *note);
	TRY(run->files.sandbox->ops->open_places(run->files.sandbox, run->files.places, err));
	if (run->claim.settings.workspace && (run->files.listing = fd_from_memory("", 0)) < 0)
		return error_system(err, "cannot make a file in memory for the workspace");
	return run->claim.login
	               ? login_provide(run->claim.login, run->files.places[SCRATCH_LOGIN], err)
	               : 0;
}

static int open_record_files(struct run *run, struct error *err)
{
	struct claim *claim = &run->claim;
	TRY(record_open_events(&claim->record, &claim->events, claim->id, err));
	TRY(connections_open_events(run->parts.connections, claim->events.fd, err));
	TRY(record_open_log(&claim->record, &claim->log, err));
	return capture_open_file(run->parts.capture, &claim->record, err);
}

static int begin_record(struct run *run, struct error *err)
{
	TRY(claim_record(&run->claim, err));
	parser_stop();
	TRY(open_record_files(run, err));
	return claim_note_start(&run->claim, err);
}

static int put_on_standby(struct run *run, struct error *err)
{
	TRY(waiting_make(&run->claim.record.waiting, run->context.state_dir, err));
	TRY(open_record_files(run, err));
	return standby_begin(run->parts.standby, &run->from_connector, err);
}

/* Hands the run's places on the host to the monitor, and then becomes the lease's own uid. */
static int give_up_root(struct run *run, struct error *err)
{
	struct run_spec sent = run->claim.spec;
	sent.lease = run->slot.lease.fd;
	sent.record = run->claim.record.dir;
	run->service_manager = notify_connect();
	TRY(client_seal(run->context.monitor, &sent, err));
	lease_close(&run->slot.lease);
	fd_close(&run->claim.spec.claimer);
	claim_leave_to_monitor(&run->claim);
	TRY(credentials_drop(slot_id(&run->slot, LEASE_FRONT), err));
	return stop_triggers_follow_uid(run->parts.triggers, err);
}

static int supervise(struct run *run, struct error *err)
{
	bool is_open = run->context.options->is_open;
	struct sandbox_command command = {.words = is_open ? &(struct list){0} : &run->plan.command,
	                                  .reports_programs = !is_open,
	                                  .reports_denials = run->context.options->explain};
	run->files.began_us = clock_realtime_us();
	/* The recorder loads while the kernel makes the namespaces. */
	TRY(console_open(run->parts.console, run->files.sandbox, &run->claim.log, err));
	TRY(lifecycle_start(run->parts.lifecycle, run->files.sandbox, &command,
	                    network_listeners(run->parts.network), err));
	timings_mark(&run->timings, TIMING_NAMESPACES);
	TRY(standby_check_freezer(run->parts.standby, err));
	TRY(limits_watch(run->parts.limits, run->oom_events, err));
	TRY(network_watch(run->parts.network, err));
	/* A stop that came during set-up keeps the payload from starting. */
	signals_take(run->parts.signals);
	lifecycle_supervise(run->parts.lifecycle);
	sessions_end_all(run->parts.sessions);
	capture_end(run->parts.capture);
	/* A scheduler that signals a whole job may reach the payload a moment before us. */
	signals_take(run->parts.signals);
	const struct outcome *outcome = lifecycle_outcome(run->parts.lifecycle);
	run->timings.ends_us[TIMING_ROOT] = outcome->built_us;
	run->timings.ends_us[TIMING_CONFINE] = outcome->started_us;
	run->timings.ends_us[TIMING_PAYLOAD] = outcome->ended_us;
	timings_mark(&run->timings, TIMING_EXIT);
	return 0;
}

static void collect(struct run *run)
{
	bool succeeded = !sink_has_ending(run->context.sink) &&
	                 lifecycle_outcome(run->parts.lifecycle)->status == 0;
	traffic_store(network_traffic(run->parts.network), json_get(run->claim.result, "network"));
	/* Free /tmp, the home and /dev/shm first, so that the host has that memory for the checks.
	 */
	for (enum scratch_place place = SCRATCH_HOME; place <= SCRATCH_SHM; place++)
		fd_close(&run->files.places[place]);
	if (run->claim.login) {
		AUTO_JSON cJSON *allowed = network_widest_rules(run->parts.network);
		run->claim.new_login = login_collect(run->claim.login, &run->files, allowed);
	}
	outputs_collect(&run->context, succeeded, &run->files);
	timings_mark(&run->timings, TIMING_COLLECT);
}

/* A pooled sandbox leaves out each claim_ step, and its claimer does those when it is taken. */
static int carry_out(struct run *run, struct error *err)
{
	bool claims = !run->context.options->is_pooled;
	TRY(read_options(run, err));
	TRY(identify(run, err));
	int done = claims ? claim_id(&run->claim, err) : 0;
	if (done)
		return done;
	TRY(make_plan(run, err));
	if (claims)
		TRY(claim_login(&run->claim, err));
	TRY(parts_make(&run->parts,
	               &(struct parts_spec){.claim = &run->claim,
	                                    .files = &run->files,
	                                    .slot = &run->slot,
	                                    .service_manager = &run->service_manager},
	               err));
	TRY(capture_check(run->parts.capture, err));
	TRY(reserve(run, err));
	if (claims)
		TRY(claim_keys(&run->claim, err));
	TRY(create_sandbox(run, err));
	TRY(claims ? begin_record(run, err) : put_on_standby(run, err));
	report_notes(&run->context);
	TRY(give_up_root(run, err));
	timings_mark(&run->timings, TIMING_RECORD);
	TRY(supervise(run, err));
	if (sink_is_taken(run->context.sink))
		collect(run);
	return 0;
}

static void note_failure(struct run *run, const struct error *err)
{
	ending_offer(sink_ending(run->context.sink),
	             &(struct cause){.reason = REASON_ERROR, .detail = err->text});
}

/* Completes the result from the parts, and ends them. */
static struct closing end_parts(struct run *run)
{
	const struct run_context *context = &run->context;
	const struct outcome *outcome = run->parts.lifecycle
	                                        ? lifecycle_outcome(run->parts.lifecycle)
	                                        : &(struct outcome){.status = -1};
	struct closing closing = {.exec_has_failed = outcome->exec_culprit};
	standby_end(run->parts.standby);
	closing.has_begun = run->claim.record.begun;
	server_free(&run->parts.server);
	report_ending(context, outcome, run->command_on_host);
	if (run->claim.record.begun) {
		closing.stdout_is_data = console_is_data(run->parts.console);
		console_count_redactions(run->parts.console);
		limits_report(run->parts.limits);
		capture_store(run->parts.capture, &run->claim.record);
		spending_remark_on_failures(network_spending(run->parts.network),
		                            outcome->status != 0);
		report_remarks(context, outcome, network_traffic(run->parts.network),
		               closing.stdout_is_data);
	}
	if (context->options->report && run->parts.network) {
		AUTO_LIST struct list rules = traffic_rules(network_traffic(run->parts.network));
		json_set(context->options->report, "rules", json_new_strings(&rules));
	}
	parts_free(&run->parts);
	loop_close(&run->context.loop);
	return closing;
}

/* The lease ends before the result is written, so a caller who sees the result sees a clean host.
 * If the supervisor dies in between, `paddock gc` finds the record without the lease. */
static void release_host(struct run *run)
{
	struct error err;
	struct client *monitor = run->context.monitor;
	sandbox_release(&run->files.sandbox);
	images_close(&run->images);
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		fd_close(&run->files.places[place]);
	int result = monitor ? client_ask(monitor, MONITOR_RELEASE, (struct monitor_request){0},
	                                  NULL, &err)
	                     : 0;
	if (!client_is_sealed(monitor)) {
		client_stop(&run->context.monitor);
		result = slot_release(&run->slot, &err);
	}
	slot_free(&run->slot);
	if (result < 0)
		say("%s; `paddock gc` will try again", err.text);
}

static void open_run(struct run *run, const struct run_options *options)
{
	*run = (struct run){
		.context = {.plan = &run->plan, .images = &run->images},
		.timings = timings_begin(),
		.images = RUN_IMAGES_NONE,
		.slot.lease = LEASE_NONE,
		.files = {.places = SCRATCH_PLACES_NONE, .listing = -1},
		.oom_events = -1,
		.service_manager = -1,
		.from_connector = -1,
	};
	claim_open(&run->claim, options, &run->context);
	if (options->is_pooled)
		sink_set_stage(run->context.sink, STAGE_WARMING);
}

static void close_run(struct run *run)
{
	backends_free(&run->context.backends);
	client_stop(&run->context.monitor);
	signals_free(&run->parts.signals);
	fd_close(&run->files.listing);
	fd_close(&run->oom_events);
	fd_close(&run->service_manager);
	fd_close(&run->from_connector);
	mem_release(&run->command_on_host);
	plan_free(&run->plan);
	claim_close(&run->claim);
	standby_free(&run->parts.standby);
}

static int finish(struct run *run)
{
	const struct run_context *context = &run->context;
	struct closing closing = end_parts(run);
	sink_enter(context->sink, PHASE_DONE);
	release_host(run);
	timings_mark(&run->timings, TIMING_CLEAN);
	closing.duration_ms = clock_monotonic_ms() - run->claim.started_ms;
	claim_store_result(&run->claim, closing.duration_ms);
	report_closing_line(context, &closing);
	if (run->parts.connections)
		connections_end(&run->parts.connections, run->claim.result);
	if (context->options->report)
		json_set(context->options->report, "result", mem_take(&run->claim.result));
	if (client_is_sealed(context->monitor) && closing.has_begun)
		client_ask(context->monitor, MONITOR_PRUNE, (struct monitor_request){0}, NULL,
		           &(struct error){0});
	timings_mark(&run->timings, TIMING_RESULT);
	if (context->options->timings)
		timings_say(&run->timings);
	if (context->options->kept_monitor)
		*context->options->kept_monitor = mem_take(&run->context.monitor);
	return sink_reported(context->sink)->ending.exit_code;
}

int run_perform(const struct run_options *options)
{
	struct error err;
	AUTO(close_run) struct run run;
	open_run(&run, options);
	AUTO_FREE char *if_done = startup_announcement(&run.context, NULL);
	struct detach_channels channels = {
		.front = -1, .claimer = -1, .count = options->is_pooled ? 2 : options->connects};
	int status = options->detached ? detach_fork(if_done, &channels) : -1;
	if (status >= 0)
		return channels.front < 0
		               ? status
		               : connector_become(channels.front, channels.claimer,
		                                  options->is_for_model ? "mcp" : "connect");
	run.parts.connections = connections_new(&run.context, channels.front);
	run.from_connector = channels.claimer;
	if (carry_out(&run, &err) < 0)
		note_failure(&run, &err);
	return finish(&run);
}

int run_refuse(const struct run_options *options, const struct error *err)
{
	AUTO(close_run) struct run run;
	open_run(&run, options);
	note_failure(&run, err);
	return finish(&run);
}

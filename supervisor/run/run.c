#include "supervisor/run/run.h"

#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/advice/missing.h"
#include "supervisor/browser/cdp.h"
#include "supervisor/browser/login.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/detach.h"
#include "supervisor/caller/mode.h"
#include "supervisor/caller/notify.h"
#include "supervisor/caller/say.h"
#include "supervisor/caller/user_command.h"
#include "supervisor/control/connector.h"
#include "supervisor/control/server.h"
#include "supervisor/control/signals.h"
#include "supervisor/control/slot.h"
#include "supervisor/outputs/checks.h"
#include "supervisor/outputs/outputs.h"
#include "supervisor/plan/image.h"
#include "supervisor/record/description.h"
#include "supervisor/record/identity.h"
#include "supervisor/record/name.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/prune.h"
#include "supervisor/record/retry.h"
#include "supervisor/record/totals.h"
#include "supervisor/run/activation.h"
#include "supervisor/run/nssdb.h"
#include "supervisor/run/report.h"
#include "supervisor/run/startup.h"
#include "supervisor/run/timings.h"
#include "supervisor/run/vault.h"
#include "supervisor/workload/trust.h"

#include <string.h>

/* How long the browser of --cdp has to save its login; at a close, a download's check too. */
enum { BROWSER_STOP_MS = 2000, BROWSER_CLOSE_MS = 120000 };

struct run {
	struct run_context context;
	char *id;
	uint64_t started_ms;
	struct timings timings;

	/* What is to be run. `shown_profile` is the profile without its secrets. */
	struct profile_settings settings;
	struct secrets secrets;
	struct redactor redactor;
	cJSON *shown_profile;
	struct run_images images;
	struct plan plan;
	char *command_on_host;

	/* What the run holds on the host. The monitor gets `spec` at the seal. */
	struct slot slot;
	struct run_spec spec;
	struct payload_files files;
	/* With --login: the file, and its new text once that is known. */
	struct login *login;
	char *new_login;
	int oom_events, service_manager;

	cJSON *result;
	struct record record;
	struct events events;
	struct log_files log;

	/* Its parts. All but the signals and the connections exist once the loop does. */
	struct signals *signals;
	struct lifecycle *lifecycle;
	struct console *console;
	struct sessions *sessions;
	struct copies *copies;
	struct cdp *cdp;
	struct capture *capture;
	struct startup *startup;
	struct limits *limits;
	struct network *network;
	struct server *server;
	struct connections *connections;
	struct stop_triggers *triggers;
};

static void on_started(void *owner, int listener)
{
	struct run *run = owner;
	console_started(run->console, listener);
	copies_list_workspace(run->copies);
	capture_start(run->capture);
	startup_begin(run->startup);
}

static void on_ended(void *owner)
{
	struct run *run = owner;
	limits_finish(run->limits);
	cdp_end(run->cdp);
	copies_end_all(run->copies);
	console_ended(run->console);
}

static void end_network(void *owner, bool at_once)
{
	network_end(((struct run *)owner)->network, at_once);
}

static bool has_network(void *owner)
{
	return network_has_gate(((struct run *)owner)->network);
}

static void end_browser(void *owner, bool is_stop)
{
	cdp_finish(((struct run *)owner)->cdp, is_stop ? BROWSER_STOP_MS : BROWSER_CLOSE_MS);
}

static bool has_browser(void *owner)
{
	return cdp_has_relay(((struct run *)owner)->cdp);
}

static bool has_output(void *owner)
{
	return recorder_is_alive(console_recorder(((struct run *)owner)->console));
}

static void drop_output(void *owner)
{
	console_drop_output(((struct run *)owner)->console);
}

static const struct lifecycle_hooks hooks = {.started = on_started,
                                             .ended = on_ended,
                                             .end_network = end_network,
                                             .has_network = has_network,
                                             .end_browser = end_browser,
                                             .has_browser = has_browser,
                                             .has_output = has_output,
                                             .drop_output = drop_output};

static void on_monitor_end(void *owner, int pidfd)
{
	const struct run_context *context = owner;
	struct error err;
	loop_forget(context->loop, pidfd);
	client_explain_end(context->monitor, &err);
	sink_fail(context->sink, err.text);
}

/* Adds the image, once it is open, to the result, with the command that its entrypoint makes. */
static void describe_image(struct run *run)
{
	const struct image *image = &run->images.of_payload;
	if (!image->name)
		return;
	AUTO_LIST struct list command = plan_image_command(image, &run->settings);
	if (!run->context.options->is_open)
		redact_json(&run->redactor,
		            json_set(run->result, "command", json_new_strings(&command)));
	json_set(run->result, "image", image_describe(image));
}

/* The front redacts only what the caller wrote. The helpers redact what comes from the payload. */
static int describe_job(struct run *run, struct error *err)
{
	redactor_free(&run->redactor);
	json_release(&run->shown_profile);
	if (redactor_load(&run->redactor, run->secrets.redaction, err) < 0)
		return error_context(err, "redact");
	run->shown_profile = description_make(run->settings.json, &run->redactor, run->result);
	describe_image(run);
	return 0;
}

static int read_options(struct run *run, struct error *err)
{
	const struct run_options *options = run->context.options;
	TRY(record_check_id(run->id, err));
	if (options->result_file)
		TRY(caller_check_file(options->result_file, err));
	TRY(prune_read_limit(&run->spec.state_limit, err));
	TRY(signals_block(&run->signals, err));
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
	run->settings = settings_read(options->profile);
	if (run->settings.limits.idle && !options->is_open)
		sink_note(run->context.sink, "--idle has no effect on a run that has a command");
	TRY(secrets_load(&run->secrets, &run->settings, err));
	run->context.redaction = run->secrets.redaction;
	TRY(describe_job(run, err));
	json_set_text(run->result, "job_hash", identity_job_hash(options->profile, NULL).hex);
	TRY(record_state_dir(true, &run->spec.state_dir, err));
	run->context.state_dir = run->spec.state_dir;
	return 0;
}

static bool is_stopped(void *owner)
{
	struct run *run = owner;
	signals_take_stop(run->signals, run->context.sink);
	return sink_has_ending(run->context.sink) ||
	       stop_triggers_check_mark(&run->context, &(struct error){0}) < 0;
}

/* An image's digest is part of the job's identity, so the image comes before the id is claimed. */
static int identify(struct run *run, struct error *err)
{
	const struct run_options *options = run->context.options;
	struct progress progress = {
		.is_quiet = options->quiet, .is_stopped = is_stopped, .owner = run};
	TRY(images_open(&run->images, options, &run->settings, run->context.state_dir, progress,
	                err));
	describe_image(run);
	json_set(run->result, "identity",
	         identity_of(&run->settings, run->images.of_payload.digest.hex,
	                     options->id != NULL));
	return 0;
}

/* Returns 1 if the job is done already. */
static int claim_id(struct run *run, struct error *err)
{
	const struct run_context *context = &run->context;
	const struct run_options *options = context->options;
	TRY(outputs_prepare(context, run->spec.deliveries, err));
	struct retry retry = {.state_dir = context->state_dir,
	                      .record = &run->record,
	                      .settings = &run->settings,
	                      .out = run->spec.deliveries[DESTINATION_OUT].parent,
	                      .again = options->again,
	                      .repeats_approved = options->repeats_approved};
	int done = name_claim(&run->record, context->state_dir, run->id, run->spec.submitter, err);
	if (done == 0 && options->id)
		done = retry_check(&retry, run->result, err);
	if (done == -EEXIST || done == -EBUSY)
		totals_count_retry(context->state_dir,
		                   done == -EBUSY ? RETRY_RUNNING : RETRY_CONFLICT);
	if (done <= 0)
		return done;
	totals_count_retry(context->state_dir, RETRY_DONE);
	AUTO_FREE char *detail = report_describe_done(context);
	sink_decide(context->sink,
	            &(struct cause){.reason = REASON_ALREADY_DONE, .detail = detail});
	return done;
}

static int make_plan(struct run *run, struct error *err)
{
	const struct run_options *options = run->context.options;
	const struct image *image = images_named(&run->images, run->settings.image);
	AUTO_LIST struct list command = plan_image_command(image, &run->settings);
	if (!options->is_open && (!command.count || !*command.items[0]))
		return error_invalid(err, "there is no command to run; give one after --, or set "
		                          "\"command\" in the profile");
	struct plan_context given = {.id = run->id,
	                             .state_dir = run->context.state_dir,
	                             .image = image,
	                             .terminal = options->terminal,
	                             .is_open = options->is_open,
	                             .learns = options->learns,
	                             .secrets = &run->secrets};
	TRY(plan_make(&run->plan, &run->settings, &given, err));
	EACH (note, run->plan.notes)
		sink_note(run->context.sink, "%s", *note);
	run->command_on_host =
		command.count && !image ? missing_find_on_host(command.items[0]) : NULL;
	return 0;
}

static int open_login(struct run *run, struct error *err)
{
	if (!run->settings.login)
		return 0;
	if (!(run->login = login_open(&run->context, &run->secrets, err)))
		return error_result(err);
	run->spec.caller_files[CALLER_FILE_LOGIN] = login_file(run->login);
	return describe_job(run, err);
}

static int make_parts(struct run *run, struct error *err)
{
	struct run_context *context = &run->context;
	TRY(loop_open(&context->loop, err));
	run->lifecycle =
		lifecycle_new(&(struct lifecycle_spec){.loop = context->loop,
	                                               .sink = context->sink,
	                                               .time_ms = run->settings.limits.time,
	                                               .grace_ms = run->settings.limits.grace,
	                                               .start_ms = run->plan.start_ms,
	                                               .allowance_ms = run->settings.approval.total,
	                                               .is_open = context->options->is_open,
	                                               .hooks = &hooks,
	                                               .owner = run});
	run->console = console_new(context, run->lifecycle);
	run->sessions = sessions_new(context, run->lifecycle, run->console);
	run->limits = limits_new(context, run->lifecycle, run->sessions, run->files.places);
	run->files.full_spans = limits_full_spans(run->limits);
	run->copies = copies_new(context, &run->files);
	run->cdp = cdp_new(context, &(struct cdp_parts){.lifecycle = run->lifecycle,
	                                                .sessions = run->sessions,
	                                                .copies = run->copies,
	                                                .login = run->login});
	run->capture = capture_new(context, run->lifecycle);
	run->startup = startup_new(
		context, &(struct startup_parts){.sessions = run->sessions,
	                                         .cdp = run->cdp,
	                                         .connections = run->connections,
	                                         .ready = &run->files.places[SCRATCH_READY],
	                                         .service_manager = &run->service_manager});
	run->network = network_new(context, run->lifecycle, console_recorder(run->console));
	run->server = server_new(context, &(struct server_parts){.lifecycle = run->lifecycle,
	                                                         .network = run->network,
	                                                         .sessions = run->sessions,
	                                                         .copies = run->copies,
	                                                         .limits = run->limits,
	                                                         .capture = run->capture,
	                                                         .connections = run->connections});
	run->triggers = stop_triggers_new(context);
	struct signal_targets targets = {.sink = context->sink,
	                                 .lifecycle = run->lifecycle,
	                                 .console = run->console,
	                                 .limits = run->limits,
	                                 .triggers = run->triggers};
	TRY(signals_watch(run->signals, context->loop, &targets, err));
	return loop_watch(context->loop, client_pidfd(context->monitor), on_monitor_end, context,
	                  err);
}

static int reserve(struct run *run, struct error *err)
{
	const struct run_context *context = &run->context;
	struct slot_holder holder = {.state_dir = context->state_dir,
	                             .name = path_name(run->record.path),
	                             .cgroup_parent = context->options->cgroup_parent,
	                             .waivable = run->settings.waive,
	                             .result = run->result,
	                             .lends_uid = run->plan.lends_uid};
	TRY(slot_take(&run->slot, err));
	/* No other record is read from here on. */
	parser_stop();
	/* The run listens before it is listed, so whoever finds it can stop it. */
	TRY(server_listen(run->server, run->slot.lease.slot, err));
	TRY(slot_assign(&run->slot, context->monitor, &holder, err));
	report_mode(context, run->slot.has_waived);
	TRY(stop_triggers_watch(run->triggers, run->spec.stop_files, err));
	TRY(network_publish(run->network, err));
	timings_mark(&run->timings, TIMING_PLAN);
	TRY(client_make_cgroups(context->monitor, run->plan.host_limits, &run->oom_events, err));
	timings_mark(&run->timings, TIMING_CGROUPS);
	return cdp_prepare(run->cdp, err);
}

/* Completes the plan with what only a command or another process can tell: the keys, the runtimes'
 * variables and the gate's authorities. Stores the certificates that browsers are to trust. */
static int complete_plan(struct run *run, char **for_browsers, struct error *err)
{
	const struct run_context *context = &run->context;
	const struct approval_settings *approval = &run->settings.approval;
	AUTO_CLOSE int vault = -1;
	AUTO_LIST struct list activated = {0};
	int payload_has_key = vault_fill(context, &run->secrets, &run->spec, &vault, err);
	TRY(payload_has_key);
	if (payload_has_key)
		TRY(describe_job(run, err));
	if (approval->command.count &&
	    user_command_prepare(&approval->command, approval->user,
	                         &run->spec.hooks[HOOK_APPROVAL], err) < 0)
		return error_context(err, "approval.command");
	TRY(activation_run(context, &activated, err));
	activation_apply(&activated, &run->settings, &run->plan);
	TRY(checks_prepare(context, &activated, err));
	TRY(network_start_early(run->network, vault, err));
	*for_browsers = mem_format("%s%s", run->plan.certificates,
	                           network_authority(run->network, GATE_FOR_SITES));
	return trust_add(&run->plan, *for_browsers, network_authority(run->network, GATE_FOR_APIS),
	                 err);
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
	if (run->settings.workspace && (run->files.listing = fd_from_memory("", 0)) < 0)
		return error_system(err, "cannot make a file in memory for the workspace");
	return run->login ? login_provide(run->login, run->files.places[SCRATCH_LOGIN], err) : 0;
}

static int begin_record(struct run *run, struct error *err)
{
	static const char *const copied[] = {"attempt", "profile_hash", "job_hash", NULL};
	TRY(record_begin(&run->record, run->result, err));
	parser_stop();
	TRY(events_open(&run->events, run->record.dir, run->id, err));
	TRY(connections_open_events(run->connections, run->record.dir, err));
	TRY(log_open(run->record.dir, run->record.path, &run->log, err));
	TRY(capture_open_file(run->capture, &run->record, err));
	cJSON *start = json_pick(run->result, copied);
	json_set(start, "profile", mem_take(&run->shown_profile));
	TRY(events_add(&run->events, "start", start, err));
	report_notes(&run->context);
	return 0;
}

static int change_through_monitor(void *monitor, const struct record_change *change,
                                  struct error *err)
{
	struct monitor_request request = {
		.subject = change->file, .value = change->synced, .text = (char *)change->text};
	return client_ask(monitor, MONITOR_CHANGE_RECORD, request, NULL, err);
}

/* Hands the run's places on the host to the monitor, and then becomes the lease's own uid. */
static int give_up_root(struct run *run, struct error *err)
{
	const struct run_context *context = &run->context;
	struct run_spec *spec = &run->spec;
	const char *named[CALLER_FILES] = {[CALLER_FILE_RESULT] = context->options->result_file,
	                                   [CALLER_FILE_LEARNED] = context->options->learned_file};
	for (size_t i = 0; i < CALLER_FILES; i++)
		if (named[i])
			TRY(caller_open_file(named[i], &spec->caller_files[i], err));
	run->service_manager = notify_connect();
	spec->lease_path = lease_path(run->slot.lease.slot, "");
	spec->socket_path = lease_path(run->slot.lease.slot, SLOT_SOCKET_SUFFIX);
	spec->record_path = mem_strdup(run->record.path);
	struct run_spec sent = *spec;
	sent.lease = run->slot.lease.fd;
	sent.record = run->record.dir;
	TRY(client_seal(context->monitor, &sent, err));
	lease_close(&run->slot.lease);
	for (size_t i = 0; i < CALLER_FILES; i++)
		caller_file_close(&spec->caller_files[i]);
	run->record.change = change_through_monitor;
	run->record.changer = context->monitor;
	TRY(credentials_drop(slot_id(&run->slot, LEASE_FRONT), err));
	return stop_triggers_follow_uid(run->triggers, err);
}

static int supervise(struct run *run, struct error *err)
{
	bool is_open = run->context.options->is_open;
	struct sandbox_command command = {.words = is_open ? &(struct list){0} : &run->plan.command,
	                                  .reports_programs = !is_open,
	                                  .reports_denials = run->context.options->explain};
	run->files.began_us = clock_realtime_us();
	/* The recorder loads while the kernel makes the namespaces. */
	TRY(console_open(run->console, run->files.sandbox, &run->log, err));
	TRY(lifecycle_start(run->lifecycle, run->files.sandbox, &command,
	                    network_listeners(run->network), err));
	timings_mark(&run->timings, TIMING_NAMESPACES);
	TRY(limits_watch(run->limits, run->oom_events, err));
	TRY(network_watch(run->network, err));
	/* A stop that came during set-up keeps the payload from starting. */
	signals_take(run->signals);
	lifecycle_supervise(run->lifecycle);
	sessions_end_all(run->sessions);
	capture_end(run->capture);
	/* A scheduler that signals a whole job may reach the payload a moment before us. */
	signals_take(run->signals);
	const struct outcome *outcome = lifecycle_outcome(run->lifecycle);
	run->timings.ends_us[TIMING_ROOT] = outcome->built_us;
	run->timings.ends_us[TIMING_CONFINE] = outcome->started_us;
	run->timings.ends_us[TIMING_PAYLOAD] = outcome->ended_us;
	timings_mark(&run->timings, TIMING_EXIT);
	return 0;
}

static void collect(struct run *run)
{
	bool succeeded = !sink_has_ending(run->context.sink) &&
	                 lifecycle_outcome(run->lifecycle)->status == 0;
	traffic_store(network_traffic(run->network), json_get(run->result, "network"));
	/* Free /tmp, the home and /dev/shm first, so that the host has that memory for the checks.
	 */
	for (enum scratch_place place = SCRATCH_HOME; place <= SCRATCH_SHM; place++)
		fd_close(&run->files.places[place]);
	if (run->login) {
		AUTO_JSON cJSON *allowed = network_widest_rules(run->network);
		run->new_login = login_collect(run->login, &run->files, allowed);
	}
	outputs_collect(&run->context, succeeded, &run->files);
	timings_mark(&run->timings, TIMING_COLLECT);
}

static int carry_out(struct run *run, struct error *err)
{
	TRY(read_options(run, err));
	TRY(identify(run, err));
	int done = claim_id(run, err);
	if (done)
		return done;
	TRY(make_plan(run, err));
	TRY(open_login(run, err));
	TRY(make_parts(run, err));
	TRY(capture_check(run->capture, err));
	TRY(reserve(run, err));
	TRY(create_sandbox(run, err));
	TRY(begin_record(run, err));
	TRY(give_up_root(run, err));
	timings_mark(&run->timings, TIMING_RECORD);
	TRY(supervise(run, err));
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
	const struct outcome *outcome = run->lifecycle ? lifecycle_outcome(run->lifecycle)
	                                               : &(struct outcome){.status = -1};
	struct closing closing = {.has_begun = run->record.begun,
	                          .exec_has_failed = outcome->exec_culprit};
	server_free(&run->server);
	report_ending(context, outcome, run->command_on_host);
	if (run->record.begun) {
		closing.stdout_is_data = console_is_data(run->console);
		console_count_redactions(run->console);
		limits_report(run->limits);
		capture_store(run->capture, &run->record);
		spending_remark_on_failures(network_spending(run->network), outcome->status != 0);
		report_remarks(context, outcome, network_traffic(run->network),
		               closing.stdout_is_data);
	}
	if (context->options->report && run->network) {
		AUTO_LIST struct list rules = traffic_rules(network_traffic(run->network));
		json_set(context->options->report, "rules", json_new_strings(&rules));
	}
	stop_triggers_free(&run->triggers);
	mem_release(&run->startup);
	cdp_free(&run->cdp);
	capture_free(&run->capture);
	mem_release(&run->copies);
	mem_release(&run->sessions);
	network_free(&run->network);
	limits_free(&run->limits);
	console_free(&run->console);
	lifecycle_free(&run->lifecycle);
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
	if (result < 0)
		say("%s; `paddock gc` will try again", err.text);
}

static int write_result_file(const struct run *run, struct error *err)
{
	const char *path = run->context.options->result_file;
	AUTO_FREE char *text = path ? json_format(run->result, true) : NULL;
	if (!path)
		return 0;
	if (!client_is_sealed(run->context.monitor))
		return caller_write_file(path, text, err);
	return client_write_caller_file(run->context.monitor, CALLER_FILE_RESULT, text, err);
}

static void fail_late(struct run *run, const struct error *err, uint64_t duration_ms)
{
	struct ending *ending = sink_ending(run->context.sink);
	if (ending_fail_late(ending, err->text))
		result_end(run->result, ending, duration_ms);
	else if (strcmp(ending->detail, err->text) != 0)
		say_error(err);
}

static void store_result(struct run *run, uint64_t duration_ms)
{
	struct error err;
	result_end(run->result, sink_ending(run->context.sink), duration_ms);
	if (run->new_login && client_write_caller_file(run->context.monitor, CALLER_FILE_LOGIN,
	                                               run->new_login, &err) < 0)
		fail_late(run, &err, duration_ms);
	login_free(&run->login);
	if (run->log.tail >= 0 && record_join_log(&run->record, &run->log, &err) < 0)
		fail_late(run, &err, duration_ms);
	if (run->events.fd >= 0 && events_end(&run->events, run->result, &err) < 0)
		fail_late(run, &err, duration_ms);
	if (run->record.begun && record_end(&run->record, run->result, &err) < 0)
		fail_late(run, &err, duration_ms);
	if (write_result_file(run, &err) < 0)
		fail_late(run, &err, duration_ms);
}

static void open_run(struct run *run, const struct run_options *options)
{
	*run = (struct run){
		.id = options->id ? mem_strdup(options->id) : record_new_id(),
		.started_ms = clock_monotonic_ms(),
		.timings = timings_begin(),
		.images = RUN_IMAGES_NONE,
		.slot.lease = LEASE_NONE,
		.spec = RUN_SPEC_NONE,
		.files = {.places = SCRATCH_PLACES_NONE, .listing = -1},
		.oom_events = -1,
		.service_manager = -1,
		.record = RECORD_NONE,
		.events = EVENTS_NONE,
		.log = LOG_FILES_NONE,
	};
	run->result = result_new(run->id, options->profile_name);
	json_set_text(run->result, "mode", mode_name());
	if (options->submitter) {
		run->spec.submitter = options->submitter->uid;
		json_set_count(run->result, RESULT_SUBMITTER, options->submitter->uid);
	}
	run->context = (struct run_context){
		.id = run->id,
		.options = options,
		.settings = &run->settings,
		.plan = &run->plan,
		.images = &run->images,
		.sink = sink_new(run->result, &run->record, &run->events, &run->redactor)};
}

static void close_run(struct run *run)
{
	backends_free(&run->context.backends);
	client_stop(&run->context.monitor);
	sink_free(&run->context.sink);
	signals_free(&run->signals);
	log_close(&run->log);
	events_close(&run->events);
	record_close(&run->record);
	json_release(&run->result);
	fd_close(&run->files.listing);
	fd_close(&run->oom_events);
	fd_close(&run->service_manager);
	run_spec_free(&run->spec);
	mem_release(&run->new_login);
	mem_release(&run->command_on_host);
	plan_free(&run->plan);
	json_release(&run->shown_profile);
	redactor_free(&run->redactor);
	secrets_free(&run->secrets);
	settings_free(&run->settings);
	mem_release(&run->id);
}

static int finish(struct run *run)
{
	const struct run_context *context = &run->context;
	struct closing closing = end_parts(run);
	sink_enter(context->sink, PHASE_DONE);
	release_host(run);
	timings_mark(&run->timings, TIMING_CLEAN);
	closing.duration_ms = clock_monotonic_ms() - run->started_ms;
	store_result(run, closing.duration_ms);
	report_closing_line(context, &closing);
	if (run->connections)
		connections_end(&run->connections, run->result);
	if (context->options->report)
		json_set(context->options->report, "result", mem_take(&run->result));
	if (client_is_sealed(context->monitor))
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
	int channel = -1;
	int status =
		options->detached ? detach_fork(if_done, options->connects ? &channel : NULL) : -1;
	if (status >= 0)
		return channel < 0 ? status
		                   : connector_become(channel,
		                                      options->is_for_model ? "mcp" : "connect");
	run.connections = connections_new(&run.context, channel);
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

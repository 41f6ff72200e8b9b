/* The life of a run. Everything that can be refused is checked before the record is begun; all
 * that is made on the host is written down before it is made. */
#include "supervisor/run/run.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/caller.h"
#include "supervisor/control/signals.h"
#include "supervisor/control/stop_triggers.h"
#include "supervisor/outputs/checks.h"
#include "supervisor/outputs/outputs.h"
#include "supervisor/plan/api_keys.h"
#include "supervisor/plan/sizing.h"
#include "supervisor/profile/variables.h"
#include "supervisor/record/identity.h"
#include "supervisor/record/log.h"
#include "supervisor/record/name.h"
#include "supervisor/record/prune.h"
#include "supervisor/record/retry.h"
#include "supervisor/record/totals.h"
#include "supervisor/run/activation.h"
#include "supervisor/run/detach.h"
#include "supervisor/run/ending.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/limits.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/network.h"
#include "supervisor/run/vault.h"
#include "supervisor/run/watch.h"
#include "supervisor/say.h"

#include <stdio.h>
#include <string.h>

static struct run new_run(const struct run_options *options)
{
	struct run run = {
		.options = options,
		.id = options->id ? mem_strdup(options->id) : record_new_id(),
		.started_ms = clock_monotonic_ms(),
		.timings = timings_begin(),
		.standby.listener = -1,
		.slot.lease = LEASE_NONE,
		.plan = PLAN_NONE,
		.record = RECORD_NONE,
		.events = EVENTS_NONE,
		.streams = STREAMS_NONE,
		.init = CHILD_NONE,
		.recorder = CHILD_NONE,
		.network = {.gate = CHILD_NONE, .sockets = -1, .vault = -1},
		.outputs = OUTPUTS_NONE,
		.signals.fd = -1,
		.user_namespace = -1,
		.prompt.fd = -1,
		.stop_triggers = STOP_TRIGGERS_NONE,
		.limits.oom = -1,
		.payload_status = -1,
	};
	run.result = result_new(run.id, options->profile_name);
	if (options->submitter)
		json_set_count(run.result, RESULT_SUBMITTER, options->submitter->uid);
	return run;
}

/* Root redacts only what the caller wrote. The helpers redact what comes from the payload. */
static int describe_job(struct run *run, struct error *err)
{
	static const char *const shown[] = {"command", "labels"};
	const cJSON *profile = run->options->profile;
	redactor_free(&run->redactor);
	json_release(&run->shown_profile);
	if (redactor_load(&run->redactor, run->secrets.redaction, err) < 0)
		return error_context(err, "redact");
	run->shown_profile = cJSON_Duplicate(profile, true);
	variables_mask(json_get(run->shown_profile, "env"));
	for (size_t i = 0; i < COUNT_OF(shown); i++)
		if (json_get(profile, shown[i]))
			redact_json(&run->redactor,
			            json_set(run->result, shown[i],
			                     cJSON_Duplicate(json_get(profile, shown[i]), true)));
	/* These have numbers that are limits, and names of secrets where a value would stand. */
	AUTO_LIST struct list unredacted = list_split("limits budget secrets secret_env", " ");
	JSON_EACH (part, run->shown_profile)
		if (!list_has(&unredacted, part->string))
			redact_json(&run->redactor, part);
	json_set_text(run->result, "profile_hash", digest_of_json(run->shown_profile).hex);
	return 0;
}

static int check_request(struct run *run, struct error *err)
{
	TRY(record_check_id(run->id, err));
	if (run->options->result_file)
		TRY(caller_check_file(run->options->result_file, err));
	TRY(prune_read_limit(&run->state_limit, err));
	const cJSON *profile = run->options->profile;
	TRY(secrets_load(&run->secrets, profile, err));
	TRY(api_keys_describe(profile, &run->apis, err));
	TRY(describe_job(run, err));
	json_set_text(run->result, "job_hash", identity_job_hash(profile, NULL).hex);
	json_set(run->result, "identity", identity_of(profile, run->options->id != NULL));
	TRY(signals_block(run, err));
	return record_state_dir(true, &run->state_dir, err);
}

/* Returns 1 if the job is done already. */
static int claim_id(struct run *run, struct error *err)
{
	const struct run_options *options = run->options;
	TRY(outputs_prepare(run, err));
	struct retry retry = {.state_dir = run->state_dir,
	                      .record = &run->record,
	                      .profile = options->profile,
	                      .out = run->outputs.deliveries[DESTINATION_OUT].parent,
	                      .again = options->again,
	                      .repeats_approved = options->repeats_approved};
	int done = name_claim(&run->record, run->state_dir, run->id,
	                      options->submitter ? options->submitter->uid : 0, err);
	if (done == 0 && options->id)
		done = retry_check(&retry, run->result, err);
	if (done > 0 || done == -EEXIST || done == -EBUSY)
		totals_count_retry(run->state_dir, done > 0         ? RETRY_DONE
		                                   : done == -EBUSY ? RETRY_RUNNING
		                                                    : RETRY_CONFLICT);
	if (done > 0)
		ending_set_done(run);
	return done;
}

static int prepare(struct run *run, struct error *err)
{
	const struct run_options *options = run->options;
	TRY(slot_take(&run->slot, err));
	struct plan_context context = {.id = run->id,
	                               .state_dir = run->state_dir,
	                               .payload_id = slot_id(&run->slot, LEASE_PAYLOAD),
	                               .terminal = options->terminal,
	                               .debugs = options->debug_dir,
	                               .learns = options->learns,
	                               .secrets = &run->secrets,
	                               .apis = run->apis};
	TRY(plan_make(&run->plan, options->profile, &context, err));
	if (run->plan.browser)
		traffic_expect_background(&run->network.traffic, options->profile);
	struct slot_holder holder = {.state_dir = run->state_dir,
	                             .name = path_name(run->record.path),
	                             .cgroup_parent = options->cgroup_parent,
	                             .result = run->result};
	/* The run listens before it is listed, so whoever finds it can stop it. */
	TRY(stop_triggers_listen(run, err));
	TRY(slot_assign(&run->slot, &holder, err));
	TRY(stop_triggers_open(run, err));
	TRY(network_publish(run, err));
	timings_mark(&run->timings, PHASE_PLAN);
	TRY(cgroup_create(&run->slot.cgroup, &run->plan.limits, err));
	sizing_add(&run->plan, &run->slot.cgroup);
	timings_mark(&run->timings, PHASE_CGROUPS);
	TRY(loop_open(run, err));
	int payload_has_key = vault_fill(run, err);
	TRY(payload_has_key);
	if (payload_has_key)
		TRY(describe_job(run, err));
	TRY(activation_run(run, err));
	TRY(check_prepare_schemas(run, err));
	return network_establish_trust(run, err);
}

static int begin_record(struct run *run, struct error *err)
{
	static const char *const copied[] = {"attempt", "profile_hash", "job_hash", NULL};
	TRY(record_begin(&run->record, run->result, err));
	TRY(events_open(&run->events, run->record.dir, run->id, err));
	if (file_create(run->record.dir, LOG_FILE, 0600, "", 0) < 0 && errno != EEXIST)
		return error_system(err, "cannot make %s/" LOG_FILE, run->record.path);
	cJSON *start = json_pick(run->result, copied);
	json_set(start, "profile", mem_take(&run->shown_profile));
	TRY(events_add(&run->events, "start", start, err));
	ending_say_notes(run);
	return 0;
}

static int carry_out(struct run *run, struct error *err)
{
	TRY(check_request(run, err));
	int done = claim_id(run, err);
	if (done)
		return done;
	TRY(prepare(run, err));
	TRY(begin_record(run, err));
	timings_mark(&run->timings, PHASE_RECORD);
	TRY(limits_allow_for_destinations(run, err));
	TRY(launch_payload(run, err));
	timings_mark(&run->timings, PHASE_NAMESPACES);
	TRY(network_connect(run, err));
	TRY(loop_supervise(run, err));
	timings_mark(&run->timings, PHASE_EXIT);
	traffic_store(&run->network.traffic, json_get(run->result, "network"));
	outputs_collect(run);
	timings_mark(&run->timings, PHASE_COLLECT);
	return 0;
}

static void note_failure(struct run *run, const struct error *err)
{
	if (run->ending.reason != REASON_NONE)
		return;
	run->ending = (struct ending){REASON_ERROR, EXIT_REFUSED};
	snprintf(run->ending.detail, sizeof run->ending.detail, "%s", err->text);
}

static void tear_down(struct run *run)
{
	struct error err;
	watch_close_all(run);
	network_close(&run->network);
	helper_dismiss(&run->init);
	helper_dismiss(&run->recorder);
	if (run->record.begun && log_join(run->record.dir, &err) < 0)
		note_failure(run, &err);
	streams_close(&run->streams);
	stop_triggers_close(&run->stop_triggers);
	outputs_close(&run->outputs);
	fd_close(&run->standby.listener);
	fd_close(&run->user_namespace);
	fd_close(&run->signals.fd);
	if (slot_release(&run->slot, &err) < 0)
		say("%s; `paddock gc` will try again", err.text);
}

static void free_run(struct run *run)
{
	events_close(&run->events);
	record_close(&run->record);
	plan_free(&run->plan);
	traffic_free(&run->network.traffic);
	redactor_free(&run->redactor);
	secrets_free(&run->secrets);
	json_release(&run->apis);
	list_free(&run->activated);
	list_free(&run->remarks);
	limits_free(&run->limits);
	json_release(&run->shown_profile);
	json_release(&run->result);
	mem_release(&run->exec_failure);
	mem_release(&run->state_dir);
	mem_release(&run->id);
}

/* The lease ends before the result is written, so a caller who sees the result sees a clean host.
 * If the supervisor dies in between, `paddock gc` finds the record without the lease. */
static int finish(struct run *run)
{
	tear_down(run);
	timings_mark(&run->timings, PHASE_CLEAN);
	int status = ending_report(run);
	if (run->options->report) {
		AUTO_LIST struct list rules = traffic_rules(&run->network.traffic);
		json_set(run->options->report, "rules", json_new_strings(&rules));
		json_set(run->options->report, "result", mem_take(&run->result));
	}
	if (run->record.begun)
		prune_after_run(run->state_dir, path_name(run->record.path), run->state_limit);
	timings_mark(&run->timings, PHASE_RESULT);
	if (run->options->timings)
		timings_say(&run->timings);
	free_run(run);
	return status;
}

int run_perform(const struct run_options *options)
{
	struct error err;
	struct run run = new_run(options);
	int status = options->detached ? detach_fork(run.id) : -1;
	if (status >= 0) {
		free_run(&run);
		return status;
	}
	if (carry_out(&run, &err) < 0)
		note_failure(&run, &err);
	return finish(&run);
}

int run_refuse(const struct run_options *options, const struct error *err)
{
	struct run run = new_run(options);
	note_failure(&run, err);
	return finish(&run);
}

/* The life of a run. Everything that can be refused is checked before the record is begun; all
 * that is made on the host is written down before it is made. */
#include "supervisor/run/run.h"

#include "base/clock.h"
#include "base/fd.h"
#include "supervisor/caller.h"
#include "supervisor/plan/keys.h"
#include "supervisor/record/prune.h"
#include "supervisor/record/retry.h"
#include "supervisor/record/totals.h"
#include "supervisor/run/check.h"
#include "supervisor/run/detach.h"
#include "supervisor/run/ending.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/network.h"
#include "supervisor/run/outputs.h"
#include "supervisor/run/signals.h"
#include "supervisor/run/switches.h"
#include "supervisor/run/watch.h"
#include "supervisor/say.h"

#include <stdio.h>
#include <string.h>

static struct run new_run(const struct request *request)
{
	struct run run = {
		.request = request,
		.id = request->id ? mem_strdup(request->id) : record_new_id(),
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
		.network = {.gate = CHILD_NONE, .sockets = -1},
		.outputs = OUTPUTS_NONE,
		.signals.fd = -1,
		.user_namespace = -1,
		.prompt.fd = -1,
		.switches = SWITCHES_NONE,
		.limits.oom = -1,
		.payload_status = -1,
	};
	run.result = result_new(run.id, request->profile_name);
	if (request->submitter)
		json_set_count(run.result, RESULT_SUBMITTER, request->submitter->uid);
	return run;
}

/* Root redacts only what the caller wrote. The helpers redact what comes from the payload. */
static int describe_job(struct run *run, struct error *err)
{
	static const char *const shown[] = {"command", "labels"};
	const cJSON *profile = run->request->profile;
	TRY(secrets_load(&run->secrets, profile, err));
	TRY(keys_load(profile, &run->secrets, &run->apis, err));
	if (redactor_load(&run->redactor, run->secrets.redaction, err) < 0)
		return error_context(err, "redact");
	run->shown_profile = cJSON_Duplicate(profile, true);
	secret_mask_variables(json_get(run->shown_profile, "env"));
	for (size_t i = 0; i < COUNT_OF(shown); i++)
		if (json_get(profile, shown[i]))
			redact_json(&run->redactor,
			            json_set(run->result, shown[i],
			                     cJSON_Duplicate(json_get(profile, shown[i]), true)));
	/* Its numbers are limits, and its keys are Paddock's own. */
	JSON_EACH (part, run->shown_profile)
		if (strcmp(part->string, "limits") != 0 && strcmp(part->string, "secrets") != 0 &&
		    strcmp(part->string, "budget") != 0)
			redact_json(&run->redactor, part);
	json_set_text(run->result, "profile_hash", digest_of_json(run->shown_profile).hex);
	json_set_text(run->result, "job_hash", retry_job_hash(profile).hex);
	return 0;
}

static int check_request(struct run *run, struct error *err)
{
	TRY(record_check_id(run->id, err));
	if (run->request->result_file)
		TRY(caller_check_file(run->request->result_file, err));
	TRY(prune_read_limit(&run->state_limit, err));
	TRY(describe_job(run, err));
	TRY(signals_block(run, err));
	return record_state_dir(true, &run->state_dir, err);
}

/* Returns 1 if the job is done already. */
static int claim_id(struct run *run, struct error *err)
{
	const struct request *request = run->request;
	TRY(outputs_prepare(run, err));
	int done = record_lock(&run->record, run->state_dir, run->id, err);
	if (done == 0 && request->id && !request->again)
		done = retry_check(&run->record, run->outputs.deliveries[DESTINATION_OUT].parent,
		                   run->result, err);
	if (done > 0 || done == -EEXIST || done == -EBUSY)
		totals_count_retry(run->state_dir, done > 0         ? RETRY_DONE
		                                   : done == -EBUSY ? RETRY_RUNNING
		                                                    : RETRY_CONFLICT);
	if (done > 0)
		run->ending =
			(struct ending){REASON_ALREADY_DONE, 0,
		                        "this id has already succeeded; --again runs it once more"};
	return done;
}

static int prepare(struct run *run, struct error *err)
{
	const struct request *request = run->request;
	TRY(slot_take(&run->slot, err));
	struct plan_context context = {.id = run->id,
	                               .state_dir = run->state_dir,
	                               .payload_id = slot_id(&run->slot, LEASE_PAYLOAD),
	                               .terminal = request->terminal,
	                               .debugs = request->debug_dir,
	                               .learns = request->learns,
	                               .secrets = &run->secrets,
	                               .apis = run->apis};
	TRY(plan_make(&run->plan, request->profile, &context, err));
	TRY(slot_assign(&run->slot, run->state_dir, run->id, request->cgroup_parent, err));
	TRY(switches_open(run, err));
	TRY(network_publish(run, err));
	timings_mark(&run->timings, PHASE_PLAN);
	TRY(cgroup_create(&run->slot.cgroup, &run->plan.limits, err));
	timings_mark(&run->timings, PHASE_CGROUPS);
	TRY(loop_open(run, err));
	TRY(check_prepare_schemas(run, err));
	return network_establish_trust(run, err);
}

static int begin_record(struct run *run, struct error *err)
{
	static const char *const copied[] = {"attempt", "profile_hash", "job_hash", NULL};
	TRY(record_begin(&run->record, run->result, err));
	TRY(events_open(&run->events, run->record.dir, run->id, err));
	if (file_create(run->record.dir, EVENTS_OUTPUT_FILE, 0600, "", 0) < 0 && errno != EEXIST)
		return error_system(err, "cannot make %s/" EVENTS_OUTPUT_FILE, run->record.path);
	cJSON *start = json_pick(run->result, copied);
	json_set(start, "profile", mem_take(&run->shown_profile));
	TRY(events_add(&run->events, "start", start, err));
	for (size_t i = 0; i < run->plan.notes.count && !run->request->quiet; i++)
		say("%s", run->plan.notes.items[i]);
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
	streams_close(&run->streams);
	switches_close(&run->switches);
	outputs_close(&run->outputs);
	fd_close(&run->limits.oom);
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
	list_free(&run->remarks);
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
	if (run->request->report) {
		AUTO_LIST struct list rules = traffic_rules(&run->network.traffic);
		json_set(run->request->report, "rules", json_new_strings(&rules));
		json_set(run->request->report, "result", mem_take(&run->result));
	}
	if (run->record.begun)
		prune_after_run(run->state_dir, run->id, run->state_limit);
	timings_mark(&run->timings, PHASE_RESULT);
	if (run->request->timings)
		timings_say(&run->timings);
	free_run(run);
	return status;
}

int run_perform(const struct request *request)
{
	struct error err;
	struct run run = new_run(request);
	int status = request->detached ? detach_fork(run.id) : -1;
	if (status >= 0) {
		free_run(&run);
		return status;
	}
	if (carry_out(&run, &err) < 0)
		note_failure(&run, &err);
	return finish(&run);
}

int run_refuse(const struct request *request, const struct error *err)
{
	struct run run = new_run(request);
	note_failure(&run, err);
	return finish(&run);
}

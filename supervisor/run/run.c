/* The life of a run. Everything that can be refused is checked before the record is begun; all
 * that is made on the host is written down in the lease before it is made. */
#include "supervisor/run/run.h"

#include "base/clock.h"
#include "base/fd.h"
#include "supervisor/caller.h"
#include "supervisor/recorder/recorder.h"
#include "supervisor/run/ending.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/network.h"
#include "supervisor/run/signals.h"
#include "supervisor/run/switches.h"
#include "supervisor/run/watch.h"
#include "supervisor/say.h"

#include <stdio.h>

/* How far init's own deadline lies beyond the supervisor's. */
enum { BACKSTOP_MARGIN_MS = 1000 };

static struct run new_run(const struct request *request)
{
	struct run run = {
		.request = request,
		.id = request->id ? mem_strdup(request->id) : record_new_id(),
		.started_ms = clock_monotonic_ms(),
		.slot.lease = LEASE_NONE,
		.plan = PLAN_NONE,
		.record = RECORD_NONE,
		.streams = STREAMS_NONE,
		.init = CHILD_NONE,
		.recorder = CHILD_NONE,
		.network = {.gate = CHILD_NONE, .sockets = -1},
		.signals.fd = -1,
		.switches = SWITCHES_NONE,
		.limits.oom = -1,
		.payload_status = -1,
	};
	run.result =
		result_new(run.id, request->profile_name, json_get(request->profile, "command"));
	return run;
}

static int prepare(struct run *run, struct error *err)
{
	const struct request *request = run->request;
	TRY(record_check_id(run->id, err));
	if (request->result_file)
		TRY(caller_check_file(request->result_file, err));
	TRY(signals_block(run, err));
	TRY(record_state_dir(true, &run->state_dir, err));
	TRY(slot_take(&run->slot, err));
	struct plan_context context = {.id = run->id,
	                               .state_dir = run->state_dir,
	                               .payload_id = slot_id(&run->slot, LEASE_PAYLOAD),
	                               .terminal = request->terminal};
	TRY(plan_make(&run->plan, request->profile, &context, err));
	TRY(slot_assign(&run->slot, run->state_dir, run->id, request->cgroup_parent, err));
	TRY(switches_open(run, err));
	TRY(network_publish(run, err));
	TRY(record_begin(&run->record, run->state_dir, run->result, err));
	for (size_t i = 0; i < run->plan.notes.count && !request->quiet; i++)
		say("%s", run->plan.notes.items[i]);
	return 0;
}

static int start_sandbox(struct run *run, struct error *err)
{
	const struct plan *plan = &run->plan;
	AUTO_DOOR struct cgroup_door payload_door = CGROUP_DOOR_NONE;
	AUTO_DOOR struct cgroup_door helpers_door = CGROUP_DOOR_NONE;
	TRY(cgroup_open_door(&run->slot.cgroup.payload, &payload_door, err));
	TRY(cgroup_open_door(&run->slot.cgroup.helpers, &helpers_door, err));
	AUTO_CLOSE int program = helper_open("paddock-init", err);
	TRY(program);
	bool explain = run->request->explain;
	AUTO_FILTER struct filter reporting =
		explain ? filter_reporting_denials(&plan->filter) : (struct filter){0};
	const int *streams = run->streams.payload;
	struct sandbox_spec spec = {
		.payload = {.command = plan->command.items,
	                    .environment = plan->environment.items,
	                    .workdir = plan->workdir,
	                    .streams = {streams[0], streams[1], streams[2]},
	                    .terminal = run->request->terminal,
	                    .filter = explain ? &reporting : &plan->filter,
	                    .listens = explain,
	                    .door = &payload_door},
		.root = &plan->root,
		.init_program = program,
		.init_id = slot_id(&run->slot, LEASE_INIT),
		.init_door = &helpers_door,
		.backstop_ms = plan->time_ms + plan->grace_ms + BACKSTOP_MARGIN_MS,
	};
	return sandbox_start(&spec, &run->init, err);
}

static int start_recorder(struct run *run, struct error *err)
{
	const struct filter *filter = &run->plan.filter;
	AUTO_CLOSE int policy = -1;
	if (run->request->explain &&
	    (policy = fd_from_memory(filter->code, filter->length * sizeof *filter->code)) < 0)
		return error_system(err, "cannot pass the seccomp filter to the recorder");
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	json_set_count(settings, "uid", slot_id(&run->slot, LEASE_RECORDER));
	json_set(settings, "terminal", cJSON_CreateBool(run->request->terminal));
	json_set(settings, "explain", cJSON_CreateBool(run->request->explain));
	const int *ends = run->streams.recorder;
	json_set(settings, "separate_errors", cJSON_CreateBool(ends[2] >= 0));
	const int fds[RECORDER_FD_END - HELPER_FIRST_OWN_FD] = {ends[0], ends[1], ends[2], policy};
	struct helper_spec spec = {.name = "paddock-recorder",
	                           .cgroup = &run->slot.cgroup.helpers,
	                           .settings = settings,
	                           .streams = true,
	                           .fds = fds,
	                           .fd_count = COUNT_OF(fds)};
	return helper_start(&spec, &run->recorder, err);
}

static int start(struct run *run, struct error *err)
{
	TRY(cgroup_create(&run->slot.cgroup, &run->plan.limits, err));
	TRY(streams_open(&run->streams, &run->plan.root, run->request->terminal, err));
	TRY(start_sandbox(run, err));
	TRY(start_recorder(run, err));
	streams_hand_over(&run->streams);
	return network_connect(run, err);
}

static void note_failure(struct run *run, const struct error *err)
{
	run->ending = (struct ending){REASON_ERROR, EXIT_REFUSED};
	snprintf(run->ending.detail, sizeof run->ending.detail, "%s", err->text);
}

/* The lease ends before the result is written, so a caller who sees the result sees a clean host.
 * If the supervisor dies in between, `paddock gc` finds the record without the lease. */
static int finish(struct run *run)
{
	struct error err;
	watch_close_all(run);
	network_close(&run->network);
	helper_dismiss(&run->init);
	helper_dismiss(&run->recorder);
	streams_close(&run->streams);
	switches_close(&run->switches);
	fd_close(&run->limits.oom);
	if (slot_release(&run->slot, &err) < 0)
		say("%s; `paddock gc` will try again", err.text);
	int status = ending_report(run);
	record_close(&run->record);
	plan_free(&run->plan);
	traffic_free(&run->network.traffic);
	fd_close(&run->signals.fd);
	json_release(&run->result);
	mem_release(&run->exec_failure);
	mem_release(&run->state_dir);
	mem_release(&run->id);
	return status;
}

int run_perform(const struct request *request)
{
	struct error err;
	struct run run = new_run(request);
	if (prepare(&run, &err) < 0 || start(&run, &err) < 0 || loop_supervise(&run, &err) < 0)
		note_failure(&run, &err);
	return finish(&run);
}

int run_refuse(const struct request *request, const struct error *err)
{
	struct run run = new_run(request);
	note_failure(&run, err);
	return finish(&run);
}

#include "supervisor/pool/standby.h"

#include "base/clock.h"
#include "base/fd.h"
#include "protocol/control.h"
#include "supervisor/pool/claimer.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	/* A browser goes on starting after it has first answered. The payload is frozen once it has
	 * used no more than QUIET_CPU_MS in QUIET_MS, or after MAX_SETTLING_MS. */
	QUIET_MS = 40,
	QUIET_CPU_MS = 1,
	MAX_SETTLING_MS = 3000,
	/* Each key command may take a minute. */
	TAKE_TIMEOUT_MS = (GATE_MAX_APIS + 1) * 60000,
};

struct standby {
	struct claim *claim;
	struct standby_parts parts;
	struct sink *sink;
	struct child claimer;
	/* A file in memory for what the key commands say, or -1. */
	int key_errors;
	/* The profile with what the taker has changed. */
	cJSON *profile;
	/* The clients that wait for the reply to CONTROL_FREEZE and CONTROL_TAKE, or -1. */
	int freezer, taker;
	struct timer *settling;
	uint64_t cpu_ms, settled_by_ms;
	/* When the warm-up began and ended, and when the take began. */
	uint64_t began_ms, frozen_ms, taken_ms;
	bool has_ordered;
};

static const struct run_context *context_of(const struct standby *standby)
{
	return standby->claim->context;
}

static int set_frozen(const struct standby *standby, bool frozen, struct error *err)
{
	struct sandbox *sandbox = lifecycle_sandbox(standby->parts.lifecycle);
	return sandbox ? sandbox->ops->freeze(sandbox, frozen, err)
	               : error_set(err, ESRCH, "the run is ending");
}

static int end_warm_up(struct standby *standby, struct error *err)
{
	timer_stop(standby->settling);
	TRY(set_frozen(standby, true, err));
	standby->frozen_ms = clock_monotonic_ms();
	sink_set_stage(standby->sink, STAGE_WAITING);
	lifecycle_restart_clock(standby->parts.lifecycle,
	                        context_of(standby)->settings->pool.max_age);
	if (standby->freezer >= 0)
		message_post(standby->freezer, CONTROL_FREEZE, 0, "");
	fd_close(&standby->freezer);
	return 0;
}

static void freeze_if_quiet(void *owner)
{
	struct error err;
	struct standby *standby = owner;
	struct sandbox *sandbox = lifecycle_sandbox(standby->parts.lifecycle);
	struct resource_usage usage = {0};
	if (!sink_is_in(standby->sink, PHASE_RUNNING))
		return;
	int result = sandbox->ops->usage(sandbox, &usage, &err);
	if (result == 0 && usage.cpu_ms > standby->cpu_ms + QUIET_CPU_MS &&
	    clock_monotonic_ms() + QUIET_MS < standby->settled_by_ms) {
		standby->cpu_ms = usage.cpu_ms;
		timer_start(standby->settling, QUIET_MS);
	} else if (result < 0 || end_warm_up(standby, &err) < 0) {
		sink_fail(standby->sink, err.text);
	}
}

int standby_freeze(struct standby *standby, int *client, struct error *err)
{
	if (standby->freezer >= 0)
		return error_set(err, EBUSY, "the sandbox is being frozen already");
	standby->freezer = fd_take(client);
	sessions_take_idle_reports(standby->parts.sessions);
	sessions_prepare(standby->parts.sessions);
	standby->settled_by_ms =
		clock_monotonic_ms() +
		MIN(MAX_SETTLING_MS, lifecycle_time_left_ms(standby->parts.lifecycle) / 2);
	timer_start(standby->settling, 0);
	return 0;
}

/* A payload that ran meanwhile could print a secret before the recorders know it. */
int standby_take(struct standby *standby, int *client, struct error *err)
{
	if (sink_reported(standby->sink)->stage == STAGE_WARMING)
		TRY(end_warm_up(standby, err));
	sink_set_stage(standby->sink, STAGE_BEING_TAKEN);
	standby->taker = fd_take(client);
	return 0;
}

static void on_claimer_gone(void *owner, int channel)
{
	struct error err;
	struct standby *standby = owner;
	loop_release(context_of(standby)->loop, channel);
	standby->has_ordered = true;
	claimer_receive(&standby->claimer, standby->claim, &standby->profile, &err);
	sink_fail(standby->sink, err.code == EPIPE ? "the claimer has died" : err.text);
}

/* A job's submitter must not be able to run commands of which root has no record. */
static bool needs_record(const struct standby *standby)
{
	return context_of(standby)->options->submitter &&
	       sessions_has_served(standby->parts.sessions);
}

/* The answer is read even after a stop, since a record that has begun must be ended. */
static int ask_claimer(struct standby *standby, enum claimer_order order, struct error *err)
{
	const struct run_context *context = context_of(standby);
	int channel = standby->claimer.channel;
	standby->has_ordered = true;
	loop_release(context->loop, channel);
	if (message_post(channel, (int)order, needs_record(standby), "") < 0)
		return error_system(err, "cannot reach the claimer");
	if (order == CLAIMER_TAKE) {
		lifecycle_restart_clock(standby->parts.lifecycle, TAKE_TIMEOUT_MS);
		if (sink_await(standby->sink, context->loop, channel, UINT64_MAX, err) < 0)
			shutdown(channel, SHUT_WR);
	}
	return claimer_receive(&standby->claimer, standby->claim, &standby->profile, err);
}

/* The payload's own recorder, and then those of its commands. */
static struct recorder *next_recorder(const struct standby *standby, size_t *at)
{
	struct recorder *recorder = sessions_next_recorder(standby->parts.sessions, at);
	if (recorder || *at == SIZE_MAX)
		return recorder;
	*at = SIZE_MAX;
	return console_recorder(standby->parts.console);
}

static bool is_a_helper_behind(const struct standby *standby)
{
	size_t at = 0;
	for (const struct recorder *recorder; (recorder = next_recorder(standby, &at));)
		if (recorder_lacks_secrets(recorder))
			return true;
	return network_is_opening(standby->parts.network) || cdp_is_starting(standby->parts.cdp);
}

static int await_helpers(const struct standby *standby, struct error *err)
{
	while (!sink_has_ending(standby->sink) && is_a_helper_behind(standby))
		loop_turn(context_of(standby)->loop);
	return sink_has_ending(standby->sink) ? error_set(err, ESRCH, "the run is ending") : 0;
}

static int inform_helpers(const struct standby *standby, struct error *err)
{
	const struct run_context *context = context_of(standby);
	size_t at = 0;
	if (json_first(json_get(context->redaction, "values")))
		for (struct recorder *recorder; (recorder = next_recorder(standby, &at));)
			TRY(recorder_send_secrets(recorder, err));
	TRY(network_open(standby->parts.network, standby->claim->vault, err));
	fd_close(&standby->claim->vault);
	return await_helpers(standby, err);
}

static int take(struct standby *standby, struct error *err)
{
	struct claim *claim = standby->claim;
	if (sink_has_ending(standby->sink))
		return error_set(err, ESRCH, "the run is ending");
	claim->started_ms = standby->taken_ms = clock_monotonic_ms();
	TRY(ask_claimer(standby, CLAIMER_TAKE, err));
	if (sink_has_ending(standby->sink))
		return error_set(err, ESRCH, "the run is ending");
	TRY(inform_helpers(standby, err));
	TRY(set_frozen(standby, false, err));
	sink_set_stage(standby->sink, STAGE_TAKEN);
	lifecycle_restart_clock(standby->parts.lifecycle, claim->settings.limits.time);
	capture_start(standby->parts.capture);
	TRY(cdp_take(standby->parts.cdp, claim->login, err));
	return await_helpers(standby, err);
}

static void reap_claimer(void *owner, int channel)
{
	struct standby *standby = owner;
	loop_forget(context_of(standby)->loop, channel);
	claimer_end(&standby->claimer);
}

/* The taker gets the end of it, which is where a command says why it has failed. */
static void pass_key_errors(struct standby *standby, int taker)
{
	struct message notice = {CONTROL_NOTICE};
	AUTO_CLOSE int file = fd_take(&standby->key_errors);
	const off_t room = sizeof notice.text - 1;
	if (file < 0)
		return;
	ssize_t size =
		pread(file, notice.text, (size_t)room, MAX(0, lseek(file, 0, SEEK_END) - room));
	while (size > 0 && notice.text[size - 1] == '\n')
		notice.text[--size] = '\0';
	if (size > 0)
		message_send(taker, &notice, -1);
}

void standby_go_on(struct standby *standby)
{
	if (!standby || standby->taker < 0)
		return;
	struct error err;
	const struct run_context *context = context_of(standby);
	const struct list *notes = &sink_reported(standby->sink)->notes;
	AUTO_CLOSE int taker = fd_take(&standby->taker);
	size_t said = notes->count;
	int result = take(standby, &err);
	pass_key_errors(standby, taker);
	if (result < 0) {
		message_post(taker, MESSAGE_FAILED,
		             sink_has_ending(standby->sink) ? ESRCH : err.code, err.text);
		sink_fail(standby->sink, err.text);
		return;
	}
	for (; said < notes->count && !context->options->quiet; said++)
		message_post(taker, CONTROL_NOTICE, 0, notes->items[said]);
	AUTO_JSON cJSON *handle = startup_hand_over(standby->parts.startup);
	AUTO_FREE char *text = json_format(handle, false);
	message_post(taker, CONTROL_TAKE, 0, text);
	if (loop_watch(context->loop, standby->claimer.channel, reap_claimer, standby, &err) < 0)
		sink_fail(standby->sink, err.text);
}

int standby_check_freezer(const struct standby *standby, struct error *err)
{
	return standby && set_frozen(standby, false, err) < 0
	               ? error_context(err, "a pool must freeze its sandboxes")
	               : 0;
}

int standby_begin(struct standby *standby, int *from_connector, struct error *err)
{
	AUTO_CLOSE int connector = fd_take(from_connector);
	if (standby->claim->settings.apis.count &&
	    (standby->key_errors = fd_from_memory("", 0)) < 0)
		return error_system(err, "cannot make a file in memory for the key commands");
	struct claimer_spec spec = {.claim = standby->claim,
	                            .slot = standby->parts.slot,
	                            .places = standby->parts.places,
	                            .from_connector = connector,
	                            .errors = standby->key_errors};
	TRY(claimer_start(&spec, &standby->claimer, err));
	return loop_watch(context_of(standby)->loop, standby->claimer.channel, on_claimer_gone,
	                  standby, err);
}

void standby_end(struct standby *standby)
{
	if (!standby)
		return;
	if (!standby->has_ordered && needs_record(standby))
		ask_claimer(standby, CLAIMER_RECORD, &(struct error){0});
	loop_forget(context_of(standby)->loop, standby->claimer.channel);
	claimer_end(&standby->claimer);
	fd_close(&standby->freezer);
	fd_close(&standby->taker);
	fd_close(&standby->key_errors);
	uint64_t now = clock_monotonic_ms(), frozen = standby->frozen_ms ? standby->frozen_ms : now;
	cJSON *pool = json_set(standby->claim->result, "pool", cJSON_CreateObject());
	json_set_flag(pool, "taken", standby->taken_ms);
	json_set_count(pool, "warm_up_ms", frozen - standby->began_ms);
	json_set_count(pool, "waited_ms", (standby->taken_ms ? standby->taken_ms : now) - frozen);
	json_set_flag(pool, "stopped_with_all", sink_reported(standby->sink)->is_stopped_with_all);
}

struct standby *standby_new(struct claim *claim, const struct standby_parts *parts)
{
	struct standby *standby = mem_alloc(sizeof *standby);
	*standby = (struct standby){
		.claim = claim,
		.parts = *parts,
		.sink = claim->context->sink,
		.claimer = CHILD_NONE,
		.key_errors = -1,
		.freezer = -1,
		.taker = -1,
		.settling = timer_new(claim->context->loop, freeze_if_quiet, standby),
		.began_ms = claim->started_ms};
	return standby;
}

void standby_free(struct standby **standby)
{
	if (*standby)
		json_release(&(*standby)->profile);
	mem_release(standby);
}

#include "supervisor/run/lifecycle.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "protocol/init.h"
#include "supervisor/run/channel.h"
#include "supervisor/run/deadline.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

/* How long a stopped run waits for the caller to read the last of its output. */
enum { DRAIN_MS = 500, EXIT_REPORT_MS = 100 };

struct lifecycle {
	struct lifecycle_spec spec;
	struct sink *sink;
	struct sandbox *sandbox;
	struct child init;
	struct channel channel;
	struct outcome outcome;
	struct deadline deadline;
	struct timer *deadline_timer, *grace_timer, *drain_timer;
	/* How many of the sink's stops have been acted on. */
	unsigned stops;
	/* The signal that the payload gets once the network is gone, or 0. */
	int pending_signal;
	bool is_paused;
	/* It is being closed, and init has been told so. */
	bool is_closing, has_told_init;
};

struct sandbox *lifecycle_sandbox(const struct lifecycle *lifecycle)
{
	return sink_is_in(lifecycle->sink, PHASES_WITH_SANDBOX) ? lifecycle->sandbox : NULL;
}

/* Init also exits when its channel ends, which works even if the monitor is gone. */
static void kill_sandbox(void *owner)
{
	struct lifecycle *lifecycle = owner;
	if (!lifecycle_sandbox(lifecycle))
		return;
	lifecycle->sandbox->ops->signal(lifecycle->sandbox, SIGKILL);
	shutdown(lifecycle->init.channel, SHUT_WR);
}

static void on_deadline(void *owner)
{
	static const char *const of_stage[] = {[STAGE_TAKEN] = "",
	                                       [STAGE_WARMING] =
	                                               " during the warm-up (pool.warm_up)",
	                                       [STAGE_WAITING] = " with no taker (pool.max_age)",
	                                       [STAGE_BEING_TAKEN] = " while it was being taken"};
	struct lifecycle *lifecycle = owner;
	sink_stop(lifecycle->sink, REASON_TIMEOUT, "the deadline of %s passed%s%s",
	          units_time_text(lifecycle->spec.time_ms).text,
	          of_stage[sink_reported(lifecycle->sink)->stage],
	          lifecycle_sandbox(lifecycle) ? "" : " before the caller had read all output");
}

static void on_drain_over(void *owner)
{
	const struct lifecycle *lifecycle = owner;
	lifecycle->spec.hooks->drop_output(lifecycle->spec.owner);
}

/* Sets the timer, and init's own deadline, by the clock. */
static void follow_deadline(struct lifecycle *lifecycle)
{
	uint64_t due_in = deadline_due_in(&lifecycle->deadline);
	timer_stop(lifecycle->deadline_timer);
	timer_start(lifecycle->deadline_timer, due_in);
	message_post(lifecycle->init.channel, INIT_EXTEND,
	             (int64_t)(due_in + lifecycle->spec.grace_ms + INIT_MARGIN_MS), "");
}

void lifecycle_restart_clock(struct lifecycle *lifecycle, uint64_t time_ms)
{
	lifecycle->deadline.left = lifecycle->spec.time_ms = time_ms;
	lifecycle->deadline.since = clock_monotonic_ms();
	follow_deadline(lifecycle);
}

/* Stops or restarts the clock, as the parts have asked. */
static void follow_holds(struct lifecycle *lifecycle)
{
	struct deadline *deadline = &lifecycle->deadline;
	bool is_held = sink_reported(lifecycle->sink)->holds > 0;
	if (is_held == deadline->is_held || !timer_is_running(lifecycle->deadline_timer))
		return;
	*deadline = deadline_at(*deadline, clock_monotonic_ms());
	deadline->is_held = is_held;
	follow_deadline(lifecycle);
}

static void begin_stop(struct lifecycle *lifecycle, int signal)
{
	lifecycle->spec.hooks->end_network(lifecycle->spec.owner, true);
	if (sink_is_in(lifecycle->sink, PHASE_DRAINING))
		timer_start(lifecycle->drain_timer, DRAIN_MS);
	if (!lifecycle_sandbox(lifecycle))
		return;
	sink_enter(lifecycle->sink, PHASE_STOPPING);
	lifecycle->pending_signal = signal;
	if (signal == SIGKILL || !lifecycle->outcome.started || !sink_is_taken(lifecycle->sink)) {
		lifecycle->pending_signal = 0;
		kill_sandbox(lifecycle);
	} else {
		lifecycle->spec.hooks->end_browser(lifecycle->spec.owner, true);
	}
}

static void go_on_stopping(struct lifecycle *lifecycle)
{
	const struct lifecycle_spec *spec = &lifecycle->spec;
	lifecycle_pause(lifecycle, false, &(struct error){0});
	if (spec->hooks->has_browser(spec->owner))
		return;
	lifecycle_signal(lifecycle, lifecycle->pending_signal);
	lifecycle->pending_signal = 0;
	timer_start(lifecycle->grace_timer, spec->grace_ms);
}

static void go_on_closing(struct lifecycle *lifecycle)
{
	const struct lifecycle_spec *spec = &lifecycle->spec;
	if (lifecycle->has_told_init || spec->hooks->has_browser(spec->owner))
		return;
	lifecycle->has_told_init = true;
	if (message_post(lifecycle->init.channel, INIT_CLOSE, (int64_t)spec->grace_ms, "") < 0) {
		sink_fail(lifecycle->sink, "cannot tell the sandbox to close");
		kill_sandbox(lifecycle);
	}
}

/* Does whatever the last callback has made due. */
static void settle(void *owner)
{
	struct lifecycle *lifecycle = owner;
	const struct lifecycle_spec *spec = &lifecycle->spec;
	const struct reported *reported = sink_reported(lifecycle->sink);
	while (lifecycle->stops != reported->stops) {
		lifecycle->stops = reported->stops;
		begin_stop(lifecycle, reported->stop_signal);
	}
	bool has_network = spec->hooks->has_network(spec->owner);
	if (reported->phase == PHASE_STOPPING && lifecycle->pending_signal && !has_network)
		go_on_stopping(lifecycle);
	if (reported->phase == PHASE_RUNNING && lifecycle->is_closing)
		go_on_closing(lifecycle);
	follow_holds(lifecycle);
	if (reported->phase == PHASE_DRAINING && !has_network &&
	    !spec->hooks->has_output(spec->owner)) {
		timer_stop(lifecycle->deadline_timer);
		sink_enter(lifecycle->sink, PHASE_COLLECTING);
	}
}

static bool take_built(void *owner, const struct message *message)
{
	struct lifecycle *lifecycle = owner;
	lifecycle->outcome.built_us = message->number[INIT_SENT_US];
	return true;
}

static void start_clock(struct lifecycle *lifecycle, uint64_t extra_ms)
{
	lifecycle->deadline.since = clock_monotonic_ms();
	timer_stop(lifecycle->deadline_timer);
	timer_start(lifecycle->deadline_timer, lifecycle->spec.time_ms + extra_ms);
}

static bool take_starting(void *owner, const struct message *message)
{
	struct lifecycle *lifecycle = owner;
	lifecycle->outcome.started = true;
	lifecycle->outcome.started_us = message->number[INIT_SENT_US];
	if (lifecycle->spec.start_ms)
		start_clock(lifecycle, 0);
	if (sink_is_in(lifecycle->sink, PHASE_STARTING))
		sink_enter(lifecycle->sink, PHASE_RUNNING);
	lifecycle->spec.hooks->started(lifecycle->spec.owner, lifecycle->channel.carried);
	return true;
}

static bool take_exec_failed(void *owner, const struct message *message)
{
	struct lifecycle *lifecycle = owner;
	lifecycle->outcome.exec_errno = (int)message->number[INIT_VALUE];
	lifecycle->outcome.exec_culprit = mem_strdup(message->text);
	return true;
}

static bool take_no_route(void *owner, const struct message *message)
{
	(void)message;
	struct lifecycle *lifecycle = owner;
	lifecycle->outcome.found_no_route = true;
	return true;
}

static bool take_exited(void *owner, const struct message *message)
{
	struct lifecycle *lifecycle = owner;
	lifecycle->outcome.status = (uint16_t)message->number[INIT_VALUE];
	lifecycle->outcome.ended_us = message->number[INIT_SENT_US];
	return true;
}

static bool take_overdue(void *owner, const struct message *message)
{
	(void)message;
	on_deadline(owner);
	return true;
}

static const struct channel_rule init_rules[] = {
	{INIT_BUILT, take_built, PHASES_WITH_SANDBOX, .times = 1},
	{INIT_STARTING, take_starting, PHASE_STARTING | PHASE_STOPPING, .times = 1,
         .carries_fd = true},
	{INIT_EXEC_FAILED, take_exec_failed, PHASES_WITH_SANDBOX, .times = 1},
	{INIT_NO_ROUTE, take_no_route, PHASES_WITH_SANDBOX, .times = 1},
	{INIT_EXITED, take_exited, PHASES_WITH_SANDBOX, .times = 1},
	{INIT_OVERDUE, take_overdue, PHASES_WITH_SANDBOX, .times = 1},
	{0},
};

bool lifecycle_look_for_oom(struct lifecycle *lifecycle)
{
	struct error err;
	struct resource_usage *usage = &lifecycle->outcome.usage;
	if (lifecycle->sandbox->ops->usage(lifecycle->sandbox, usage, &err) < 0)
		sink_fail(lifecycle->sink, err.text);
	bool stops = usage->oom_kills && !lifecycle->spec.is_open;
	if (stops)
		sink_stop(lifecycle->sink, REASON_OOM, "out of memory");
	return stops;
}

/* The kernel reports the end of a PID 1 only when every other process inside is gone. */
static void on_init_end(void *owner, int pidfd)
{
	struct lifecycle *lifecycle = owner;
	const struct lifecycle_spec *spec = &lifecycle->spec;
	const struct outcome *outcome = &lifecycle->outcome;
	channel_serve(&lifecycle->channel, lifecycle->init.channel, SIZE_MAX);
	loop_forget(spec->loop, lifecycle->init.channel);
	loop_forget(spec->loop, pidfd);
	struct child_end end = lifecycle->sandbox->ops->wait(lifecycle->sandbox);
	sink_enter(lifecycle->sink, PHASE_DRAINING);
	lifecycle_look_for_oom(lifecycle);
	if (outcome->status < 0)
		sink_fail_by_death(lifecycle->sink, "the sandbox's init", end);
	else if (!outcome->started && !outcome->exec_culprit)
		sink_fail_by_death(lifecycle->sink,
		                   "the payload's process, before it had started the command,",
		                   (struct child_end){outcome->status});
	if (sink_has_ending(lifecycle->sink))
		timer_start(lifecycle->drain_timer, DRAIN_MS);
	spec->hooks->end_network(spec->owner, sink_reported(lifecycle->sink)->stops > 0);
	spec->hooks->ended(spec->owner);
}

struct lifecycle *lifecycle_new(const struct lifecycle_spec *spec)
{
	struct lifecycle *lifecycle = mem_alloc(sizeof *lifecycle);
	*lifecycle = (struct lifecycle){
		.spec = *spec,
		.sink = spec->sink,
		.init = CHILD_NONE,
		.channel = channel_make("the sandbox's init", init_rules, lifecycle, spec->sink),
		.outcome.status = -1,
		.deadline = {.left = spec->time_ms, .allowance = spec->allowance_ms},
		.deadline_timer = timer_new(spec->loop, on_deadline, lifecycle),
		.grace_timer = timer_new(spec->loop, kill_sandbox, lifecycle),
		.drain_timer = timer_new(spec->loop, on_drain_over, lifecycle),
	};
	loop_after_each(spec->loop, settle, lifecycle);
	return lifecycle;
}

void lifecycle_free(struct lifecycle **lifecycle)
{
	if (!*lifecycle)
		return;
	child_close(&(*lifecycle)->init);
	mem_release(&(*lifecycle)->outcome.exec_culprit);
	mem_release(lifecycle);
}

int lifecycle_start(struct lifecycle *lifecycle, struct sandbox *sandbox,
                    const struct sandbox_command *command, struct listeners *listeners,
                    struct error *err)
{
	struct child *init = &lifecycle->init;
	lifecycle->sandbox = sandbox;
	TRY(sandbox->ops->start(sandbox, command, init, listeners, err));
	sink_enter(lifecycle->sink, PHASE_STARTING);
	TRY(channel_watch(&lifecycle->channel, lifecycle->spec.loop, init->channel, err));
	return loop_watch(lifecycle->spec.loop, init->pidfd, on_init_end, lifecycle, err);
}

void lifecycle_supervise(struct lifecycle *lifecycle)
{
	struct error err;
	if (sink_has_ending(lifecycle->sink)) {
		kill_sandbox(lifecycle);
	} else if (message_post(lifecycle->init.channel, INIT_GO, 0, "") < 0 && errno != EPIPE &&
	           errno != ECONNRESET) {
		error_fill(&err, 0, "cannot tell the sandbox to start");
		sink_fail(lifecycle->sink, err.text);
	}
	start_clock(lifecycle, lifecycle->spec.start_ms);
	settle(lifecycle);
	while (sink_is_in(lifecycle->sink, PHASES_SUPERVISED)) {
		loop_turn(lifecycle->spec.loop);
		lifecycle->spec.hooks->after_turn(lifecycle->spec.owner);
		settle(lifecycle);
	}
}

const struct outcome *lifecycle_outcome(const struct lifecycle *lifecycle)
{
	return &lifecycle->outcome;
}

uint64_t lifecycle_time_left_ms(const struct lifecycle *lifecycle)
{
	if (!lifecycle->deadline.since)
		return lifecycle->deadline.left;
	return deadline_at(lifecycle->deadline, clock_monotonic_ms()).left;
}

int lifecycle_close(struct lifecycle *lifecycle, struct error *err)
{
	TRY(lifecycle_pause(lifecycle, false, err));
	lifecycle->is_closing = true;
	lifecycle->spec.hooks->end_browser(lifecycle->spec.owner, false);
	return 0;
}

bool lifecycle_is_closing(const struct lifecycle *lifecycle)
{
	return lifecycle->is_closing;
}

void lifecycle_signal(struct lifecycle *lifecycle, int number)
{
	if (lifecycle_sandbox(lifecycle) && lifecycle->outcome.started)
		lifecycle->sandbox->ops->signal(lifecycle->sandbox, number);
}

int lifecycle_pause(struct lifecycle *lifecycle, bool paused, struct error *err)
{
	if (paused == lifecycle->is_paused)
		return 0;
	TRY(lifecycle->sandbox->ops->freeze(lifecycle->sandbox, paused, err));
	lifecycle->is_paused = paused;
	sink_hold_clock(lifecycle->sink, paused ? 1 : -1);
	json_set_flag(sink_result(lifecycle->sink), RECORD_PAUSED, paused);
	return 0;
}

bool lifecycle_is_paused(const struct lifecycle *lifecycle)
{
	return lifecycle->is_paused;
}

bool lifecycle_is_ending(const struct lifecycle *lifecycle)
{
	return !sink_is_in(lifecycle->sink, PHASE_RUNNING) ||
	       sink_reported(lifecycle->sink)->stops || lifecycle->is_closing ||
	       lifecycle->outcome.status >= 0 ||
	       fd_wait(lifecycle->init.channel, POLLIN, EXIT_REPORT_MS) == 0;
}

/* A run's phases, deadline and endings, against a backend that makes no process. */
#include "supervisor/run/lifecycle.h"
#include "base/fd.h"
#include "base/message.h"
#include "protocol/init.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SOON_MS = 5, NEVER_MS = 60000 };

/* The fake sandbox, and the run's other parts. A test fills in the first members. */
struct fake {
	struct sandbox sandbox;
	/* What happens once the command has been let go. */
	loop_callback *on_go;
	/* What happens once it has started. NULL if it just runs on. */
	loop_callback *on_running;
	/* What happens soon after the first signal that the command survives. */
	loop_callback *on_signal_survived;
	bool ignores_signals, has_network, has_browser, has_unread_output, is_stopped_early;
	uint64_t time_ms, grace_ms, allowance_ms, oom_kills;

	struct loop *loop;
	struct sink *sink;
	struct lifecycle *lifecycle;
	int channel, gone;
	/* What was done to the sandbox and the parts, and in which phase, as words. */
	struct buffer story;
	struct ending ending;
	/* The last deadline that init was given. */
	int64_t init_deadline_ms;
};

static void tell(struct fake *fake, const char *what)
{
	static const char *const phases[] = {"preparing", "starting",   "running", "stopping",
	                                     "draining",  "collecting", "done"};
	AUTO_FREE char *entry = mem_format("%s%s@%s", fake->story.length ? " " : "", what,
	                                   phases[__builtin_ctz(sink_reported(fake->sink)->phase)]);
	buffer_add(&fake->story, entry, strlen(entry));
}

static void soon(struct fake *fake, uint64_t milliseconds, loop_callback *happen)
{
	if (happen)
		timer_start(timer_new(fake->loop, happen, fake), milliseconds);
}

static void say(const struct fake *fake, enum init_message type, int value)
{
	assert_int_equal(message_post(fake->channel, (int)type, value, ""), 0);
}

static void vanish(void *owner)
{
	eventfd_write(((struct fake *)owner)->gone, 1);
}

static void end_with(struct fake *fake, int status)
{
	say(fake, INIT_EXITED, status);
	vanish(fake);
}

static void on_message(void *owner, int fd)
{
	struct fake *fake = owner;
	struct message message;
	if (message_receive(fd, &message, NULL, 0) <= 0) {
		loop_forget(fake->loop, fd);
	} else if (message.type == INIT_EXTEND) {
		fake->init_deadline_ms = message.number[INIT_VALUE];
	} else if (fake->on_go) {
		fake->on_go(fake);
	} else {
		say(fake, INIT_BUILT, 0);
		say(fake, INIT_STARTING, 0);
	}
}

static int fake_start(struct sandbox *sandbox, const struct sandbox_command *command,
                      struct child *init, struct listeners *listeners, struct error *err)
{
	(void)command, (void)listeners;
	struct fake *fake = (struct fake *)sandbox;
	int pair[2];
	TRY(message_pair(pair, err));
	fake->channel = pair[1];
	fake->gone = eventfd(0, EFD_CLOEXEC);
	*init = (struct child){.pidfd = dup(fake->gone), .channel = pair[0]};
	tell(fake, "start");
	return loop_watch(fake->loop, fake->channel, on_message, fake, err);
}

static void fake_signal(struct sandbox *sandbox, int number)
{
	struct fake *fake = (struct fake *)sandbox;
	tell(fake, sigabbrev_np(number));
	if (number == SIGKILL)
		vanish(fake);
	else if (fake->ignores_signals)
		soon(fake, SOON_MS, fake->on_signal_survived);
	else
		end_with(fake, W_EXITCODE(0, number));
}

static int fake_freeze(struct sandbox *sandbox, bool frozen, struct error *err)
{
	(void)err;
	tell((struct fake *)sandbox, frozen ? "freeze" : "thaw");
	return 0;
}

static int fake_usage(struct sandbox *sandbox, struct resource_usage *usage, struct error *err)
{
	(void)err;
	*usage = (struct resource_usage){.oom_kills = ((struct fake *)sandbox)->oom_kills};
	return 0;
}

static struct child_end fake_wait(struct sandbox *sandbox)
{
	(void)sandbox;
	return (struct child_end){.status = W_EXITCODE(0, SIGKILL)};
}

static const struct sandbox_ops fake_ops = {.start = fake_start,
                                            .signal = fake_signal,
                                            .freeze = fake_freeze,
                                            .usage = fake_usage,
                                            .wait = fake_wait};

static void on_started(void *owner, int listener)
{
	(void)listener;
	struct fake *fake = owner;
	tell(fake, "started");
	soon(fake, 0, fake->on_running);
}

static void on_ended(void *owner)
{
	tell(owner, "ended");
}

static void lose_gate(void *owner)
{
	struct fake *fake = owner;
	if (fake->has_network)
		tell(fake, "gate-gone");
	fake->has_network = false;
}

static void end_network(void *owner, bool at_once)
{
	struct fake *fake = owner;
	if (fake->has_network)
		tell(fake, at_once ? "cut" : "flush");
	soon(fake, SOON_MS, lose_gate);
}

static bool has_network(void *owner)
{
	return ((struct fake *)owner)->has_network;
}

static void lose_browser(void *owner)
{
	tell(owner, "saved");
	((struct fake *)owner)->has_browser = false;
}

static void end_browser(void *owner, bool is_stop)
{
	(void)is_stop;
	if (((struct fake *)owner)->has_browser)
		soon(owner, 4 * SOON_MS, lose_browser);
}

static bool has_browser(void *owner)
{
	return ((struct fake *)owner)->has_browser;
}

static bool has_output(void *owner)
{
	return ((struct fake *)owner)->has_unread_output;
}

static void drop_output(void *owner)
{
	tell(owner, "drop");
	((struct fake *)owner)->has_unread_output = false;
}

static void after_turn(void *owner)
{
	(void)owner;
}

static const struct lifecycle_hooks hooks = {.started = on_started,
                                             .after_turn = after_turn,
                                             .ended = on_ended,
                                             .end_network = end_network,
                                             .has_network = has_network,
                                             .end_browser = end_browser,
                                             .has_browser = has_browser,
                                             .has_output = has_output,
                                             .drop_output = drop_output};

static void stop(void *owner)
{
	sink_stop(((struct fake *)owner)->sink, REASON_STOPPED, "by a test");
}

static void supervise(struct fake *fake)
{
	struct error err;
	assert_int_equal(loop_open(&fake->loop, &err), 0);
	fake->sandbox.ops = &fake_ops;
	fake->lifecycle = lifecycle_new(
		&(struct lifecycle_spec){.loop = fake->loop,
	                                 .sink = fake->sink,
	                                 .time_ms = fake->time_ms ? fake->time_ms : NEVER_MS,
	                                 .grace_ms = fake->grace_ms ? fake->grace_ms : NEVER_MS,
	                                 .allowance_ms = fake->allowance_ms,
	                                 .hooks = &hooks,
	                                 .owner = fake});
	assert_int_equal(lifecycle_start(fake->lifecycle, &fake->sandbox, NULL, NULL, &err), 0);
	if (fake->is_stopped_early)
		stop(fake);
	lifecycle_supervise(fake->lifecycle);
	ending_settle(sink_ending(fake->sink), lifecycle_outcome(fake->lifecycle), NULL);
	lifecycle_free(&fake->lifecycle);
	loop_close(&fake->loop);
	close(fake->channel);
	close(fake->gone);
}

/* Plays one run to its end, and checks what was done in which order, and why the run ended. */
static void expect(struct fake *fake, const char *story, enum reason reason, int exit_code)
{
	AUTO_JSON cJSON *result = result_new("id", "code");
	struct events events = EVENTS_NONE;
	struct redactor redactor = {0};
	fake->sink = sink_new(result, NULL, &events, &redactor);
	supervise(fake);
	assert_true(sink_is_in(fake->sink, PHASE_COLLECTING));
	fake->ending = *sink_ending(fake->sink);
	sink_free(&fake->sink);
	assert_string_equal(buffer_text(&fake->story), story);
	buffer_free(&fake->story);
	assert_string_equal(result_reason_name(fake->ending.reason), result_reason_name(reason));
	assert_int_equal(fake->ending.exit_code, exit_code);
}

#define STARTED "start@preparing started@running "

static void exit_with_3(void *owner)
{
	end_with(owner, W_EXITCODE(3, 0));
}

TEST(a_payload_that_exits_passes_through_each_phase_and_gives_its_status)
{
	expect(&(struct fake){.on_running = exit_with_3, .has_network = true},
	       STARTED "flush@draining ended@draining gate-gone@draining", REASON_EXITED, 3);
}

static void crash(void *owner)
{
	end_with(owner, W_EXITCODE(0, SIGSEGV));
}

TEST(a_payload_that_dies_of_a_signal_ends_as_signaled)
{
	expect(&(struct fake){.on_running = crash}, STARTED "ended@draining", REASON_SIGNALED, 139);
}

TEST(a_stop_signals_the_payload_only_once_the_gate_is_gone)
{
	expect(&(struct fake){.on_running = stop, .has_network = true},
	       STARTED "cut@running gate-gone@stopping TERM@stopping ended@draining",
	       REASON_STOPPED, 143);
}

TEST(a_stop_cuts_the_network_first_and_then_waits_for_the_browsers_login)
{
	expect(&(struct fake){.on_running = stop, .has_network = true, .has_browser = true},
	       STARTED "cut@running gate-gone@stopping saved@stopping TERM@stopping ended@draining",
	       REASON_STOPPED, 143);
}

TEST(a_payload_that_ignores_the_stop_is_killed_after_the_grace)
{
	expect(&(struct fake){.on_running = stop, .ignores_signals = true, .grace_ms = SOON_MS},
	       STARTED "TERM@stopping KILL@stopping ended@draining", REASON_STOPPED, 143);
}

static void kill_now(void *owner)
{
	sink_request(
		((struct fake *)owner)->sink,
		&(struct cause){.reason = REASON_STOPPED, .signal = SIGKILL, .detail = "kill"});
}

TEST(a_kill_cuts_the_grace_short_and_becomes_the_ending)
{
	expect(&(struct fake){.on_running = stop,
	                      .ignores_signals = true,
	                      .on_signal_survived = kill_now},
	       STARTED "TERM@stopping KILL@stopping ended@draining", REASON_STOPPED, 137);
}

static void spend_then_exit(void *owner)
{
	sink_stop(((struct fake *)owner)->sink, REASON_BUDGET, "spent");
	soon(owner, SOON_MS, exit_with_3);
}

TEST(a_second_stop_during_the_grace_changes_nothing)
{
	expect(&(struct fake){.on_running = stop,
	                      .ignores_signals = true,
	                      .on_signal_survived = spend_then_exit},
	       STARTED "TERM@stopping ended@draining", REASON_STOPPED, 143);
}

TEST(a_stop_before_the_start_never_lets_the_command_go)
{
	expect(&(struct fake){.is_stopped_early = true},
	       "start@preparing KILL@starting KILL@stopping ended@draining", REASON_STOPPED, 143);
}

static void pause_then_stop(void *owner)
{
	assert_int_equal(lifecycle_pause(((struct fake *)owner)->lifecycle, true, NULL), 0);
	soon(owner, SOON_MS, stop);
}

TEST(a_paused_payload_is_thawed_so_that_it_can_take_its_signal)
{
	expect(&(struct fake){.on_running = pause_then_stop},
	       STARTED "freeze@running thaw@stopping TERM@stopping ended@draining", REASON_STOPPED,
	       143);
}

static void go_and_start_at_once(void *owner)
{
	say(owner, INIT_STARTING, 0);
}

enum { SHORT_DEADLINE_MS = 300 };

TEST(the_deadline_stops_a_payload_with_grace)
{
	struct fake fake = {.on_go = go_and_start_at_once, .time_ms = SHORT_DEADLINE_MS};
	expect(&fake, STARTED "TERM@stopping ended@draining", REASON_TIMEOUT, 124);
	assert_string_equal(fake.ending.detail, "the deadline of 300ms passed");
}

static void hold_past_the_deadline(void *owner)
{
	sink_hold_clock(((struct fake *)owner)->sink, 1);
	soon(owner, SHORT_DEADLINE_MS + 100, exit_with_3);
}

TEST(the_deadline_waits_while_the_clock_is_held_and_so_does_that_of_init)
{
	struct fake fake = {.on_running = hold_past_the_deadline,
	                    .time_ms = SHORT_DEADLINE_MS,
	                    .grace_ms = 1,
	                    .allowance_ms = NEVER_MS};
	expect(&fake, STARTED "ended@draining", REASON_EXITED, 3);
	assert_in_range(fake.init_deadline_ms, NEVER_MS + INIT_MARGIN_MS,
	                NEVER_MS + SHORT_DEADLINE_MS + 1 + INIT_MARGIN_MS);
}

static void hold(void *owner)
{
	sink_hold_clock(((struct fake *)owner)->sink, 1);
}

TEST(a_held_clock_runs_again_when_its_allowance_is_used_up)
{
	expect(&(struct fake){.on_running = hold, .time_ms = SHORT_DEADLINE_MS, .allowance_ms = 20},
	       STARTED "TERM@stopping ended@draining", REASON_TIMEOUT, 124);
}

TEST(a_caller_who_never_reads_gets_a_timeout_and_not_a_success)
{
	struct fake fake = {
		.on_running = exit_with_3, .has_unread_output = true, .time_ms = SHORT_DEADLINE_MS};
	expect(&fake, STARTED "ended@draining drop@draining", REASON_TIMEOUT, 124);
	assert_contains(fake.ending.detail, "before the caller had read all output");
}

static void become_overdue(void *owner)
{
	say(owner, INIT_OVERDUE, 0);
	vanish(owner);
}

TEST(the_deadline_that_init_keeps_ends_the_run_as_a_timeout_too)
{
	expect(&(struct fake){.on_running = become_overdue, .ignores_signals = true},
	       STARTED "TERM@stopping ended@draining", REASON_TIMEOUT, 124);
}

TEST(a_kill_for_memory_outweighs_the_status_of_the_payload)
{
	expect(&(struct fake){.on_running = exit_with_3, .oom_kills = 1}, STARTED "ended@draining",
	       REASON_OOM, 137);
}

TEST(an_init_that_dies_without_a_word_is_an_error)
{
	struct fake fake = {.on_running = vanish};
	expect(&fake, STARTED "ended@draining", REASON_ERROR, 125);
	assert_contains(fake.ending.detail, "the sandbox's init");
}

static void start_again(void *owner)
{
	say(owner, INIT_STARTING, 0);
}

static void say_what_only_the_front_may(void *owner)
{
	say(owner, INIT_GO, 0);
}

TEST(a_message_out_of_turn_kills_the_sandbox)
{
	loop_callback *wrongs[] = {start_again, say_what_only_the_front_may};
	for (size_t i = 0; i < COUNT_OF(wrongs); i++) {
		struct fake fake = {.on_running = wrongs[i]};
		expect(&fake, STARTED "KILL@stopping ended@draining", REASON_ERROR, 125);
		assert_contains(fake.ending.detail, "sent a malformed message");
	}
}

static void fail_to_set_up(void *owner)
{
	message_post(((struct fake *)owner)->channel, MESSAGE_FAILED, 0, "cannot mount /proc");
}

TEST(a_failure_to_set_up_is_the_reason_and_no_command_starts)
{
	struct fake fake = {.on_go = fail_to_set_up};
	expect(&fake, "start@preparing KILL@stopping ended@draining", REASON_ERROR, 125);
	assert_string_equal(fake.ending.detail, "cannot mount /proc");
}

RUN_TESTS(CASE(a_payload_that_exits_passes_through_each_phase_and_gives_its_status),
          CASE(a_payload_that_dies_of_a_signal_ends_as_signaled),
          CASE(a_stop_signals_the_payload_only_once_the_gate_is_gone),
          CASE(a_stop_cuts_the_network_first_and_then_waits_for_the_browsers_login),
          CASE(a_payload_that_ignores_the_stop_is_killed_after_the_grace),
          CASE(a_kill_cuts_the_grace_short_and_becomes_the_ending),
          CASE(a_second_stop_during_the_grace_changes_nothing),
          CASE(a_stop_before_the_start_never_lets_the_command_go),
          CASE(a_paused_payload_is_thawed_so_that_it_can_take_its_signal),
          CASE(the_deadline_stops_a_payload_with_grace),
          CASE(the_deadline_waits_while_the_clock_is_held_and_so_does_that_of_init),
          CASE(a_held_clock_runs_again_when_its_allowance_is_used_up),
          CASE(a_caller_who_never_reads_gets_a_timeout_and_not_a_success),
          CASE(the_deadline_that_init_keeps_ends_the_run_as_a_timeout_too),
          CASE(a_kill_for_memory_outweighs_the_status_of_the_payload),
          CASE(an_init_that_dies_without_a_word_is_an_error),
          CASE(a_message_out_of_turn_kills_the_sandbox),
          CASE(a_failure_to_set_up_is_the_reason_and_no_command_starts))

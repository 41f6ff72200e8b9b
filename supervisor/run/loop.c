#include "supervisor/run/loop.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "protocol/recorder.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/control/server.h"
#include "supervisor/control/sessions.h"
#include "supervisor/control/signals.h"
#include "supervisor/control/stop_triggers.h"
#include "supervisor/run/deadline.h"
#include "supervisor/run/detach.h"
#include "supervisor/run/ending.h"
#include "supervisor/run/limits.h"
#include "supervisor/run/missing.h"
#include "supervisor/run/network.h"
#include "supervisor/run/notify.h"
#include "supervisor/run/standby.h"
#include "supervisor/run/watch.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#define CHROMIUM_ADVICE \
	"the browser was started with --no-sandbox (in Playwright, launch it with " \
	"chromiumSandbox: true, or in Python with chromium_sandbox=True)"
#define FIREFOX_ADVICE \
	"Firefox ran without the namespaces of its own sandbox, which the seccomp policy denies " \
	"(--seccomp browser allows them)"

/* How long a stopped run waits for the caller to read the last of its output. */
enum { DRAIN_MS = 500 };

void loop_record(struct run *run, const char *type, cJSON *fields)
{
	struct error err;
	if (run->events.fd < 0)
		cJSON_Delete(fields);
	else if (events_add(&run->events, type, fields, &err) < 0)
		loop_fail(run, err.text);
}

void loop_decide(struct run *run, enum reason reason, int exit_code, const char *detail)
{
	if (run->ending.reason != REASON_NONE)
		return;
	run->ending = (struct ending){reason, exit_code};
	snprintf(run->ending.detail, sizeof run->ending.detail, "%s", detail);
	ending_redact(run);
	cJSON *fields = cJSON_CreateObject();
	json_set_text(fields, "reason", result_reason_name(reason));
	json_set_text(fields, "detail", run->ending.detail);
	loop_record(run, "stop", fields);
}

void loop_stop(struct run *run, int signal, enum reason reason, int exit_code, const char *format,
               ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *detail = mem_vformat(format, args);
	va_end(args);
	bool first = !run->stops;
	run->stops += first || signal == SIGKILL;
	loop_decide(run, reason, exit_code, detail);
	network_end(run, true);
	if (!run->init.pid) {
		watch_arm(run->drain_timer, DRAIN_MS);
	} else if (signal == SIGKILL || !run->payload_started) {
		helper_signal(&run->init, SIGKILL);
	} else if (first) {
		run->pending_signal = signal;
		loop_advance(run);
	}
}

void loop_fail(struct run *run, const char *detail)
{
	loop_stop(run, SIGKILL, REASON_ERROR, EXIT_REFUSED, "%s", detail);
}

static void on_grace_over(struct run *run)
{
	helper_signal(&run->init, SIGKILL);
}

static void on_drain_over(struct run *run)
{
	if (run->recorder.pid)
		list_add(&run->remarks,
		         "the last of the output was not read in time, and may be lost");
	helper_signal(&run->recorder, SIGKILL);
}

bool loop_next_message(struct run *run, const struct child *child, struct message *message, int *fd)
{
	int got;
	while ((got = message_receive(child->channel, message, fd, MSG_DONTWAIT)) > 0 &&
	       message->type == MESSAGE_FAILED)
		loop_fail(run, message->text);
	if (got < 0 && got != -EAGAIN)
		loop_fail(run, "a part of Paddock sent a malformed message");
	if (got <= 0 && got != -EAGAIN)
		watch_forget(run, child->channel);
	return got > 0;
}

static void on_starting(struct run *run, const struct message *message, int *listener)
{
	AUTO_FREE char *state = mem_format("READY=1\nSTATUS=run %s", run->id);
	run->payload_started = true;
	run->timings.ends_us[PHASE_CONFINE] = message->number[MESSAGE_SENT_US];
	notify_manager(state);
	detach_when_up(run);
	if (run->standby.waiting)
		standby_begin(run, listener);
	else if (*listener >= 0 && message_send(run->recorder.channel, message, *listener) < 0)
		loop_fail(run, "cannot pass the seccomp listener to the recorder");
}

static void on_init_message(struct run *run)
{
	struct message message;
	for (int fd = -1; loop_next_message(run, &run->init, &message, &fd); fd_close(&fd)) {
		if (message.type == MESSAGE_STARTING) {
			on_starting(run, &message, &fd);
		} else if (message.type == MESSAGE_EXEC_FAILED && !run->exec_failure) {
			run->exec_failure = missing_explain(run->plan.command.items[0],
			                                    (int)message.number[0], message.text);
		} else if (message.type == MESSAGE_DOWNLOADS) {
			fd_close(&run->outputs.downloads);
			run->outputs.downloads = fd_take(&fd);
		} else if (message.type == MESSAGE_USER_NAMESPACE && run->user_namespace < 0) {
			run->user_namespace = fd_take(&fd);
			run->timings.ends_us[PHASE_ROOT] = message.number[MESSAGE_SENT_US];
		} else if (message.type == MESSAGE_NO_ROUTE) {
			run->network.found_no_route = true;
		} else if (message.type == MESSAGE_EXITED) {
			run->payload_status = (int)message.number[0];
			run->timings.ends_us[PHASE_PAYLOAD] = message.number[MESSAGE_SENT_US];
		} else if (message.type == MESSAGE_BACKSTOP) {
			deadline_pass(run);
		}
	}
}

static void on_browser(struct run *run, bool sandboxed, bool is_firefox)
{
	if (strcmp(json_text(run->result, "browser_sandbox", ""), "off") == 0)
		return;
	if (!sandboxed)
		list_add(&run->remarks, is_firefox ? FIREFOX_ADVICE : CHROMIUM_ADVICE);
	json_set_text(run->result, "browser_sandbox", sandboxed ? "on" : "off");
	if (!sandboxed && json_flag(run->options->profile, "require_browser_sandbox"))
		loop_fail(run, "the profile has require_browser_sandbox");
}

static void on_redacted(struct run *run, const int64_t *counts)
{
	cJSON *figures = json_get(run->result, "stdout");
	run->redactions = (uint32_t)counts[REDACTED_IN_LOG];
	json_set_count(figures, "replaced", (uint32_t)counts[REDACTED_ON_STDOUT]);
	json_set_count(figures, "kept", (uint32_t)counts[REDACTED_BUT_KEPT]);
}

void loop_take_from_recorder(struct run *run, const struct message *message)
{
	cJSON *fields = NULL;
	if (message->type == MESSAGE_UNREAD)
		helper_signal(&run->init, SIGPIPE);
	else if (message->type == MESSAGE_BROWSER)
		on_browser(run, message->number[0], message->number[1]);
	else if (message->type == MESSAGE_LIMIT)
		run->limits.log_was_full = true;
	else if (message->type == MESSAGE_REDACTED)
		on_redacted(run, message->number);
	else if (message->type == MESSAGE_UNREPORTED)
		events_count_dropped(&run->events, "exec", (uint32_t)message->number[0]);
	else if (message->type == MESSAGE_PROGRAM &&
	         json_parse(message->text, &fields, &(struct error){0}) == 0)
		loop_record(run, "exec", fields);
	else
		loop_fail(run, "the recorder sent a malformed message");
}

static void on_recorder_message(struct run *run)
{
	struct message message;
	for (int taken = 0; (taken < LOOP_MESSAGES_PER_TURN || !run->recorder.pid) &&
	                    loop_next_message(run, &run->recorder, &message, NULL);
	     taken++)
		loop_take_from_recorder(run, &message);
}

void loop_fail_by_death(struct run *run, const char *name, int status)
{
	AUTO_FREE char *detail = helper_describe_death(&run->slot.cgroup, name, status);
	loop_fail(run, detail);
}

void loop_advance(struct run *run)
{
	if (run->network.gate.pid)
		return;
	if (run->pending_signal) {
		requests_pause(run, false, &(struct error){0});
		helper_signal(&run->init, run->pending_signal);
		watch_arm(run->grace_timer, run->plan.grace_ms);
		run->pending_signal = 0;
	}
}

/* The kernel reports the end of a PID 1 only when every other process inside is gone. */
static void on_init_end(struct run *run)
{
	on_init_message(run);
	watch_forget(run, run->init.pidfd);
	int status = helper_reap(&run->init);
	limits_measure(run);
	if (run->payload_status < 0)
		loop_fail_by_death(run, "the sandbox's init", status);
	else if (!run->payload_started && !run->exec_failure)
		loop_fail_by_death(run, "the payload's process, before it had started the command,",
		                   run->payload_status);
	standby_end(run);
	if (run->ending.reason != REASON_NONE)
		watch_arm(run->drain_timer, DRAIN_MS);
	network_end(run, false);
	helper_tell(&run->recorder, &(struct message){MESSAGE_FINISH}, -1);
	loop_advance(run);
}

static void on_recorder_end(struct run *run)
{
	watch_forget(run, run->recorder.pidfd);
	int status = helper_reap(&run->recorder);
	on_recorder_message(run);
	if (status || run->init.pid)
		loop_fail_by_death(run, "the recorder", status);
	loop_advance(run);
}

int loop_open(struct run *run, struct error *err)
{
	TRY(watch_open(run, err));
	deadline_open(run);
	run->grace_timer = watch_timer(run, on_grace_over);
	run->drain_timer = watch_timer(run, on_drain_over);
	TRY(approvals_open(run, err));
	TRY(signals_watch(run, err));
	return stop_triggers_watch(run, err);
}

int loop_watch_recorder(struct run *run, struct error *err)
{
	TRY(watch_fd(run, run->recorder.channel, on_recorder_message, err));
	return watch_fd(run, run->recorder.pidfd, on_recorder_end, err);
}

int loop_supervise(struct run *run, struct error *err)
{
	TRY(watch_fd(run, run->init.channel, on_init_message, err));
	TRY(watch_fd(run, run->init.pidfd, on_init_end, err));
	if (!run->standby.waiting)
		TRY(loop_watch_recorder(run, err));
	TRY(limits_watch(run, err));
	TRY(network_watch(run, err));
	/* A stop that came during set-up keeps the payload from starting. */
	signals_take(run);
	if (run->ending.reason == REASON_NONE)
		helper_tell(&run->init, &(struct message){MESSAGE_GO}, -1);
	else
		helper_signal(&run->init, SIGKILL);
	deadline_start(run);
	while (run->init.pid || run->recorder.pid || run->network.gate.pid)
		uv_run(run->loop, UV_RUN_ONCE);
	deadline_cancel(run);
	sessions_close(run);
	limits_stop_watching(run);
	/* A scheduler that signals a whole job may reach the payload a moment before us. */
	signals_take(run);
	return 0;
}

void loop_catch_up(struct run *run)
{
	uv_run(run->loop, UV_RUN_NOWAIT);
}

int loop_await(struct run *run, int fd, uint64_t deadline_ms, struct error *err)
{
	struct pollfd sources[] = {{fd, POLLIN}, {uv_backend_fd(run->loop), POLLIN}};
	for (unsigned stops = run->stops;;) {
		loop_catch_up(run);
		uint64_t now = clock_monotonic_ms();
		if (run->stops != stops)
			return error_set(err, ECANCELED, "the run was stopped");
		if (now >= deadline_ms)
			return error_set(err, ETIMEDOUT, "it took too long");
		if (poll(sources, COUNT_OF(sources),
		         deadline_ms - now > INT_MAX ? INT_MAX : (int)(deadline_ms - now)) > 0 &&
		    sources[0].revents)
			return 0;
	}
}

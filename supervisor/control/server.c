#include "supervisor/control/server.h"

#include "base/fd.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/control/sessions.h"
#include "supervisor/control/socket.h"
#include "supervisor/run/deadline.h"
#include "supervisor/run/helper.h"
#include "supervisor/run/loop.h"

#include <string.h>
#include <sys/socket.h>

struct asked {
	struct message message;
	int connection;
	/* What came with the message, and what goes with the reply. */
	int given, returned;
};

static void record_by(struct run *run, const char *type, const char *who)
{
	cJSON *fields = cJSON_CreateObject();
	json_set_text(fields, "by", who);
	loop_record(run, type, fields);
}

/* The connection stays open until the supervisor exits, which is how its client knows. */
static int stop(struct run *run, struct asked *asked, struct error *err)
{
	(void)err;
	int signal = asked->message.type == MESSAGE_KILL ? SIGKILL : SIGTERM;
	/* A kill during the grace of a stop is what ends the run. */
	if (signal == SIGKILL && run->ending.reason == REASON_STOPPED)
		run->ending.reason = REASON_NONE;
	loop_stop(run, signal, REASON_STOPPED, EXIT_SIGNAL_BASE + signal, "stopped by %s",
	          asked->message.text);
	fd_take(&asked->connection);
	return 0;
}

static int answer(struct run *run, struct asked *asked, struct error *err)
{
	char *who = asked->message.text;
	const char *id = strsep(&who, " ");
	return who && approvals_answer(run, id, asked->message.number[1], who)
	               ? 0
	               : error_set(err, ENOENT, "that question is not open");
}

static int execute(struct run *run, struct asked *asked, struct error *err)
{
	return sessions_start(run, &asked->connection, &asked->message, asked->given, err);
}

int requests_pause(struct run *run, bool paused, struct error *err)
{
	if (paused == run->paused)
		return 0;
	TRY(cgroup_freeze(&run->slot.cgroup, paused, err));
	run->paused = paused;
	deadline_hold(run, paused ? 1 : -1);
	json_set_flag(run->result, RECORD_PAUSED, paused);
	return run->stops ? 0 : record_update(&run->record, run->result, err);
}

static int pause_run(struct run *run, struct asked *asked, struct error *err)
{
	TRY(requests_pause(run, asked->message.number[0], err));
	record_by(run, run->paused ? "pause" : "resume", asked->message.text);
	return 0;
}

/* Giving the run back is the answer to a hand-over. */
static int take_over(struct run *run, struct asked *asked, struct error *err)
{
	(void)err;
	bool taken = asked->message.number[0];
	if (taken == run->taken_over)
		return 0;
	run->taken_over = taken;
	deadline_hold(run, taken ? 1 : -1);
	helper_tell(&run->network.gate, &(struct message){MESSAGE_HOLD, {taken}}, -1);
	record_by(run, taken ? "take_over" : "give_back", asked->message.text);
	AUTO_JSON cJSON *open = approvals_list(run);
	JSON_EACH (item, open)
		if (!taken && strcmp(json_text(item, "kind", ""), "hand_over") == 0)
			approvals_answer(run, json_text(item, "id", ""), true, asked->message.text);
	return 0;
}

static int report_status(struct run *run, struct asked *asked, struct error *err)
{
	static const char *const of_result[] = {"id", "command", "api", NULL};
	static const char *const of_profile[] = {"limits", "budget", "display", NULL};
	AUTO_JSON cJSON *status = json_pick(run->result, of_result);
	json_set(status, "profile", json_pick(run->options->profile, of_profile));
	json_set(status, "approvals", approvals_list(run));
	json_set_count(status, "memory", cgroup_memory_now(&run->slot.cgroup));
	json_set_count(status, "left_ms", deadline_left_ms(run));
	json_set_flag(status, "paused", run->paused);
	json_set_flag(status, "taken_over", run->taken_over);
	AUTO_FREE char *text = json_format(status, false);
	return (asked->returned = fd_from_memory(text, strlen(text))) < 0
	               ? error_system(err, "cannot report")
	               : 0;
}

static int make_socket(struct run *run, struct asked *asked, struct error *err)
{
	TRY(asked->returned = netns_inner_socket(run->init.pidfd, AF_INET, err));
	return 0;
}

static const struct {
	enum message_type type;
	int (*serve)(struct run *run, struct asked *asked, struct error *err);
	/* The payload must be running, and not being stopped. */
	bool needs_payload;
} services[] = {
	{MESSAGE_STOP, stop},
	{MESSAGE_KILL, stop},
	{MESSAGE_ANSWER, answer},
	{MESSAGE_STATUS, report_status},
	{MESSAGE_EXEC, execute, true},
	{MESSAGE_PAUSE, pause_run, true},
	{MESSAGE_HOLD, take_over, true},
	{MESSAGE_SOCKET, make_socket, true},
};

void requests_take(struct run *run)
{
	struct error err;
	struct asked asked = {.given = -1, .returned = -1};
	asked.connection = control_accept(run->stop_triggers.control, &asked.message, &asked.given);
	int result = error_invalid(&err, "the run does not know that request");
	for (size_t i = 0; asked.connection >= 0 && i < COUNT_OF(services); i++)
		if (services[i].type == asked.message.type)
			result = services[i].needs_payload && (!run->init.pid || run->stops ||
			                                       !run->payload_started)
			                 ? error_set(&err, EAGAIN,
			                             run->stops || run->payload_started
			                                     ? "the run is ending"
			                                     : "the run is still starting")
			                 : services[i].serve(run, &asked, &err);
	if (result < 0)
		message_post(asked.connection, MESSAGE_FAILED, 0, err.text);
	else
		message_send(asked.connection, &(struct message){asked.message.type},
		             asked.returned);
	fd_close(&asked.connection);
	fd_close(&asked.given);
	fd_close(&asked.returned);
}

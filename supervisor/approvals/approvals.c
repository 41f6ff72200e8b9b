#include "supervisor/approvals/approvals.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "supervisor/approvals/prompt.h"
#include "supervisor/host_command.h"
#include "supervisor/profile/profile.h"
#include "supervisor/run/deadline.h"
#include "supervisor/run/helper.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
	const char *name;
	const char *heading;
	/* A refusal ends the run. */
	bool vital;
} kinds[QUESTION_KINDS] = {
	[QUESTION_SAFETY_CHECK] = {"safety_check",
                                   "The model's provider raised a safety check: ", true},
	[QUESTION_REQUEST] = {"request", ""},
	[QUESTION_OWN_WORDS] = {"question", "The payload asks, in its own words: "},
	[QUESTION_HAND_OVER] = {"hand_over",
                                "The payload asks you to take over, in its own words: ", true},
	[QUESTION_HOST] = {"host", "No rule allows this site. Open it for the rest of the run? "},
};

static const cJSON *settings_of(const struct run *run)
{
	return json_get(run->options->profile, "approval");
}

cJSON *approvals_list(const struct run *run)
{
	cJSON *list = cJSON_CreateArray();
	for (size_t i = 0; i < run->approvals.count; i++)
		cJSON_AddItemToArray(list, cJSON_Duplicate(run->approvals.open[i].item, true));
	return list;
}

static void publish(struct run *run)
{
	struct error err;
	AUTO_JSON cJSON *list = approvals_list(run);
	if (record_write_approvals(&run->record, list, &err) < 0)
		loop_fail(run, err.text);
}

static void on_typed(struct run *run);

/* The oldest question has the terminal, and the timer. */
static void attend(struct run *run)
{
	struct error err;
	struct approvals *approvals = &run->approvals;
	uv_timer_stop(approvals->timer);
	if (!approvals->count || run->network.ending)
		return;
	uint64_t now = clock_monotonic_ms(), due = approvals->open[0].due_ms;
	watch_arm(approvals->timer, due > now ? due - now : 0);
	/* Whoever submits a job may not approve what its base profile holds back. */
	if (run->prompt.fd >= 0 || json_get(settings_of(run), "command") || run->options->submitter)
		return;
	const cJSON *item = approvals->open[0].item;
	AUTO_FREE char *text = mem_format("paddock: run %s needs approval (%s %s):\n  %s", run->id,
	                                  json_text(item, "kind", ""), json_text(item, "id", ""),
	                                  json_text(item, "summary", ""));
	if (prompt_open(run, text) && watch_fd(run, run->prompt.fd, on_typed, &err) < 0)
		loop_fail(run, err.text);
}

/* A retry must know of an approved request before that leaves, even if we crash just after. */
static bool note_decision(struct run *run, const struct approval *approval, bool approved)
{
	struct error err;
	cJSON *counts = json_get(run->result, "approvals");
	const char *key = approved ? "approved" : "refused";
	json_set_count(counts, key, json_count(counts, key) + 1);
	if (!approved || approval->kind != QUESTION_REQUEST)
		return approved;
	json_set_count(counts, "requests_sent", json_count(counts, "requests_sent") + 1);
	if (record_update(&run->record, run->result, &err) == 0)
		return true;
	loop_fail(run, err.text);
	return false;
}

static void decide(struct run *run, size_t index, bool approved, const char *who)
{
	struct approvals *approvals = &run->approvals;
	struct approval approval = approvals->open[index];
	memmove(approvals->open + index, approvals->open + index + 1,
	        (--approvals->count - index) * sizeof approval);
	AUTO_FREE char *outcome = mem_format("%s by %s", approved ? "approved" : "refused", who);
	if (index == 0) {
		watch_forget(run, run->prompt.fd);
		prompt_close(run, outcome);
	}
	watch_forget(run, approval.command.pidfd);
	watch_forget(run, approval.command.channel);
	host_command_finish(&approval.command);
	deadline_hold(run, -1);
	approved = note_decision(run, &approval, approved);
	json_set_flag(approval.item, "approved", approved);
	json_set_text(approval.item, "by", who);
	loop_record(run, "decision", approval.item);
	if (approval.announced)
		publish(run);
	if (!approved && kinds[approval.kind].vital)
		loop_stop(run, SIGTERM, REASON_DENIED, EXIT_DENIED, "a %s was %s",
		          approval.kind == QUESTION_HAND_OVER ? "hand-over" : "safety check",
		          outcome);
	else
		helper_tell(&run->network.gate,
		            &(struct message){MESSAGE_ANSWER, {approval.number, approved}}, -1);
	attend(run);
}

static void on_typed(struct run *run)
{
	int answer = prompt_read(run);
	if (answer >= 0)
		decide(run, 0, answer, "the terminal");
}

static void on_overdue(struct run *run)
{
	decide(run, 0, false, "the timeout");
}

/* What a command prints is dropped. */
static void on_command(struct run *run)
{
	char dropped[4096];
	for (size_t i = 0; i < run->approvals.count; i++) {
		struct child *command = &run->approvals.open[i].command;
		if (command->channel >= 0 && read(command->channel, dropped, sizeof dropped) == 0) {
			watch_forget(run, command->channel);
			fd_close(&command->channel);
		}
		if (command->pid && fd_wait(command->pidfd, POLLIN, 0) == 0) {
			watch_forget(run, command->pidfd);
			watch_forget(run, command->channel);
			decide(run, i, host_command_finish(command) == 0, "approval.command");
			return;
		}
	}
}

static int start_command(struct run *run, struct approval *approval, struct error *err)
{
	AUTO_FREE char *input = json_format(approval->item, false);
	TRY(host_command_start(settings_of(run), input, &approval->command, err));
	TRY(watch_fd(run, approval->command.channel, on_command, err));
	return watch_fd(run, approval->command.pidfd, on_command, err);
}

static void announce(struct run *run, struct approval *approval)
{
	approval->announced = true;
	loop_record(run, "question", cJSON_Duplicate(approval->item, true));
	publish(run);
	attend(run);
}

static void add(struct run *run, int64_t number, enum question_kind kind, const char *text)
{
	struct error err;
	struct approvals *approvals = &run->approvals;
	size_t index = approvals->count++;
	struct approval *approval = &approvals->open[index];
	*approval = (struct approval){
		number, kind, cJSON_CreateObject(),
		clock_monotonic_ms() + profile_time(settings_of(run), "timeout"), CHILD_NONE};
	AUTO_FREE char *id = mem_format("%08x", arc4random());
	AUTO_FREE char *safe = text_escape(text);
	AUTO_FREE char *summary = mem_format("%s%s", kinds[kind].heading, safe);
	json_set_text(approval->item, "id", id);
	json_set_text(approval->item, "run_id", run->id);
	json_set_text(approval->item, "kind", kinds[kind].name);
	json_set_text(approval->item, "summary", summary);
	json_set_text(approval->item, "asked", clock_timestamp().text);
	deadline_hold(run, 1);
	bool too_many =
		++approvals->asked > GATE_MAX_QUESTIONS || approvals->count > APPROVALS_MAX_OPEN;
	run->limits.too_many_questions |= too_many;
	if (too_many || run->network.ending)
		decide(run, index, false,
		       run->network.ending ? "the end of the run" : "the limit on questions");
	else if (json_get(settings_of(run), "command") && start_command(run, approval, &err) < 0)
		decide(run, index, false, err.text);
	else
		announce(run, approval);
}

bool approvals_take(struct run *run, const struct message *message)
{
	if (message->type == MESSAGE_QUESTION && (uint64_t)message->number[1] >= QUESTION_KINDS)
		return false;
	if (message->type == MESSAGE_QUESTION)
		add(run, message->number[0], (enum question_kind)message->number[1], message->text);
	for (size_t i = 0; message->type == MESSAGE_WITHDRAW && i < run->approvals.count; i++)
		if (run->approvals.open[i].number == message->number[0])
			decide(run, i, false, "the payload, which went away");
	return true;
}

bool approvals_answer(struct run *run, const char *id, bool approved, const char *who)
{
	for (size_t i = 0; i < run->approvals.count; i++)
		if (strcmp(json_text(run->approvals.open[i].item, "id", ""), id) == 0) {
			decide(run, i, approved, who);
			return true;
		}
	return false;
}

int approvals_open(struct run *run, struct error *err)
{
	run->approvals.timer = watch_timer(run, on_overdue);
	if (json_get(settings_of(run), "command") && host_command_check(settings_of(run), err) < 0)
		return error_context(err, "approval.command");
	return 0;
}

void approvals_close(struct run *run)
{
	while (run->approvals.count)
		decide(run, run->approvals.count - 1, false, "the end of the run");
}

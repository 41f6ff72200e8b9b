#include "supervisor/approvals/approvals.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "supervisor/approvals/prompt.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MAX_OPEN = 16, READING_MS = 1000 };

#define BY_TERMINAL "the terminal"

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

struct question {
	/* The gate's. */
	int64_t number;
	enum question_kind kind;
	cJSON *item;
	/* When it was asked, and when it is refused. */
	uint64_t asked_ms, due_ms;
	/* approval.command, while it runs. */
	struct child command;
	bool announced;
};

struct approvals {
	const struct run_context *context;
	approvals_reply *reply;
	void *owner;
	/* Oldest first, with room for one that is refused at once. */
	struct question open[MAX_OPEN + 1];
	size_t count, asked;
	struct timer *timer;
	struct prompt prompt;
	/* Until then, a yes on the terminal may be meant for a question that has just closed. */
	uint64_t unread_until_ms;
	/* Since when a person has had control, or 0. */
	uint64_t taken_over_ms;
	bool is_closed, has_told_refusal;
};

static bool has_command(const struct approvals *approvals)
{
	return approvals->context->settings->approval.command.count;
}

/* A person who has taken over may need long for the step that was asked of them. */
static bool is_on_hold(const struct approvals *approvals, const struct question *question)
{
	return approvals->taken_over_ms && question->kind == QUESTION_HAND_OVER;
}

cJSON *approvals_list(const struct approvals *approvals)
{
	cJSON *list = cJSON_CreateArray();
	for (size_t i = 0; i < approvals->count; i++) {
		cJSON *item = cJSON_Duplicate(approvals->open[i].item, true);
		if (is_on_hold(approvals, &approvals->open[i]))
			cJSON_DeleteItemFromObjectCaseSensitive(item, "timeout_ms");
		cJSON_AddItemToArray(list, item);
	}
	return list;
}

static void publish(const struct approvals *approvals)
{
	struct error err;
	AUTO_JSON cJSON *list = approvals_list(approvals);
	if (sink_save_questions(approvals->context->sink, list, &err) < 0)
		sink_fail(approvals->context->sink, err.text);
}

static void on_typed(void *owner, int fd);

/* The index of the question that is due first, or `count`. */
static size_t next_due(const struct approvals *approvals)
{
	size_t next = approvals->count;
	for (size_t i = 0; i < approvals->count; i++)
		if (!is_on_hold(approvals, &approvals->open[i]) &&
		    (next == approvals->count ||
		     approvals->open[i].due_ms < approvals->open[next].due_ms))
			next = i;
	return next;
}

/* Sets the timer. The oldest question has the terminal. */
static void attend(struct approvals *approvals)
{
	struct error err;
	const struct run_context *context = approvals->context;
	timer_stop(approvals->timer);
	if (!approvals->count || approvals->is_closed || sink_reported(context->sink)->stops)
		return;
	size_t next = next_due(approvals);
	uint64_t now = clock_monotonic_ms();
	if (next < approvals->count)
		timer_start(approvals->timer, MAX(approvals->open[next].due_ms, now) - now);
	/* Whoever submits a job may not approve what its base profile holds back. */
	if (approvals->prompt.fd >= 0 || has_command(approvals) || context->options->submitter)
		return;
	const cJSON *item = approvals->open[0].item;
	AUTO_FREE char *text =
		mem_format("paddock: run %s needs approval (%s %s):\n  %s", context->id,
	                   json_text(item, "kind", ""), json_text(item, "id", ""),
	                   json_text(item, "summary", ""));
	if (prompt_open(&approvals->prompt, text) &&
	    loop_watch(context->loop, approvals->prompt.fd, on_typed, approvals, &err) < 0)
		sink_fail(context->sink, err.text);
}

/* A retry must know of an approved request before that leaves, even if we crash just after. */
static bool note_decision(struct sink *sink, const struct question *question, bool approved)
{
	struct error err;
	cJSON *counts = json_get(sink_result(sink), "approvals");
	json_add_count(counts, approved ? "approved" : "refused", 1);
	if (!approved || question->kind != QUESTION_REQUEST)
		return approved;
	json_add_count(counts, "requests_sent", 1);
	if (sink_save(sink, &err) == 0)
		return true;
	sink_fail(sink, err.text);
	return false;
}

/* Returns the wait status of the question's command. */
static int end_command(const struct run_context *context, struct child *command)
{
	loop_forget(context->loop, command->pidfd);
	loop_forget(context->loop, command->channel);
	int status = helper_reap(context->monitor, command).status;
	child_close(command);
	return status;
}

static void decide(struct approvals *approvals, size_t index, bool approved, const char *who)
{
	const struct run_context *context = approvals->context;
	struct question question = approvals->open[index];
	approvals->count--;
	memmove(approvals->open + index, approvals->open + index + 1,
	        (approvals->count - index) * sizeof question);
	AUTO_FREE char *outcome = mem_format("%s by %s", approved ? "approved" : "refused", who);
	if (index == 0) {
		if (strcmp(who, BY_TERMINAL) != 0)
			approvals->unread_until_ms = clock_monotonic_ms() + READING_MS;
		loop_forget(context->loop, approvals->prompt.fd);
		prompt_close(&approvals->prompt, outcome);
	}
	end_command(context, &question.command);
	sink_hold_clock(context->sink, -1);
	approved = note_decision(context->sink, &question, approved);
	json_set_flag(question.item, "approved", approved);
	json_set_text(question.item, "by", who);
	sink_event(context->sink, "decision", question.item);
	if (question.announced)
		publish(approvals);
	if (!approved && kinds[question.kind].vital)
		sink_stop(context->sink, REASON_DENIED, "a %s was %s",
		          question.kind == QUESTION_HAND_OVER ? "hand-over" : "safety check",
		          outcome);
	/* The payload may then give up, and still exit with 0. */
	if (!approved && question.kind == QUESTION_OWN_WORDS && !approvals->has_told_refusal) {
		approvals->has_told_refusal = true;
		sink_remark(context->sink, "a question of the payload was %s", outcome);
	}
	/* A run that is being stopped lets nothing more out. */
	if (!sink_reported(context->sink)->stops)
		approvals->reply(approvals->owner, question.number, approved);
	attend(approvals);
}

static void on_typed(void *owner, int fd)
{
	(void)fd;
	struct approvals *approvals = owner;
	int answer = prompt_read(&approvals->prompt);
	if (answer > 0 && clock_monotonic_ms() < approvals->unread_until_ms)
		prompt_repeat(&approvals->prompt);
	else if (answer >= 0)
		decide(approvals, 0, answer, BY_TERMINAL);
}

static void on_overdue(void *owner)
{
	decide(owner, next_due(owner), false, "the timeout");
}

/* What a command prints is dropped. */
static void on_command_output(void *owner, int fd)
{
	const struct approvals *approvals = owner;
	char dropped[4096];
	if (read(fd, dropped, sizeof dropped) == 0)
		loop_forget(approvals->context->loop, fd);
}

static void on_command_end(void *owner, int pidfd)
{
	struct approvals *approvals = owner;
	size_t index = 0;
	while (approvals->open[index].command.pidfd != pidfd)
		index++;
	int status = end_command(approvals->context, &approvals->open[index].command);
	decide(approvals, index, status == 0, "approval.command");
}

static int start_command(struct approvals *approvals, struct question *question, struct error *err)
{
	const struct run_context *context = approvals->context;
	struct child *command = &question->command;
	AUTO_FREE char *input = json_format(question->item, false);
	TRY(helper_start_hook(context->monitor, HOOK_APPROVAL, input, command, err));
	TRY(loop_watch(context->loop, command->channel, on_command_output, approvals, err));
	return loop_watch(context->loop, command->pidfd, on_command_end, approvals, err);
}

static void announce(struct approvals *approvals, struct question *question)
{
	question->announced = true;
	sink_event(approvals->context->sink, "question", cJSON_Duplicate(question->item, true));
	publish(approvals);
	attend(approvals);
}

static cJSON *describe(const struct run_context *context, enum question_kind kind, const char *text)
{
	cJSON *item = cJSON_CreateObject();
	AUTO_FREE char *id = mem_format("%08x", arc4random());
	const char *type = strchrnul(text, '\n');
	AUTO_FREE char *words = mem_strndup(text, (size_t)(type - text));
	AUTO_FREE char *safe = text_escape(words);
	AUTO_FREE char *safe_type = text_escape(*type ? type + 1 : "");
	AUTO_FREE char *summary = mem_format("%s%s", kinds[kind].heading, safe);
	json_set_text(item, "id", id);
	json_set_text(item, "run_id", context->id);
	json_set_text(item, "kind", kinds[kind].name);
	json_set_text(item, "summary", summary);
	json_set_text(item, "asked", clock_timestamp().text);
	json_set_count(item, "timeout_ms", context->settings->approval.timeout);
	if (*safe_type)
		json_set_text(item, "content_type", safe_type);
	return item;
}

void approvals_ask(struct approvals *approvals, int64_t number, enum question_kind kind,
                   const char *text)
{
	struct error err;
	const struct run_context *context = approvals->context;
	size_t index = approvals->count++;
	struct question *question = &approvals->open[index];
	*question = (struct question){.number = number,
	                              .kind = kind,
	                              .item = describe(context, kind, text),
	                              .asked_ms = clock_monotonic_ms(),
	                              .due_ms = clock_monotonic_ms() +
	                                        context->settings->approval.timeout,
	                              .command = CHILD_NONE};
	sink_hold_clock(context->sink, 1);
	approvals->asked++;
	bool too_many = approvals->asked > GATE_MAX_QUESTIONS || approvals->count > MAX_OPEN;
	if (too_many)
		sink_hit_limit(context->sink, LIMIT_QUESTIONS);
	if (approvals->is_closed || sink_reported(context->sink)->stops)
		decide(approvals, index, false, "the end of the run");
	else if (too_many)
		decide(approvals, index, false, "the limit on questions");
	else if (has_command(approvals) && start_command(approvals, question, &err) < 0)
		decide(approvals, index, false, err.text);
	else
		announce(approvals, question);
}

void approvals_note_take_over(struct approvals *approvals, bool is_taken)
{
	uint64_t now = clock_monotonic_ms();
	for (struct question *one = approvals->open; one < approvals->open + approvals->count;
	     one++)
		if (is_on_hold(approvals, one)) {
			one->due_ms += now - MAX(approvals->taken_over_ms, one->asked_ms);
			json_set_count(one->item, "timeout_ms", one->due_ms - one->asked_ms);
		}
	approvals->taken_over_ms = is_taken ? now : 0;
	if (approvals->count)
		publish(approvals);
	attend(approvals);
}

void approvals_withdraw(struct approvals *approvals, int64_t number)
{
	for (size_t i = 0; i < approvals->count; i++)
		if (approvals->open[i].number == number)
			decide(approvals, i, false, "the payload, which went away");
}

bool approvals_answer(struct approvals *approvals, const char *id, bool approved, const char *who)
{
	for (size_t i = 0; i < approvals->count; i++)
		if (strcmp(json_text(approvals->open[i].item, "id", ""), id) == 0) {
			decide(approvals, i, approved, who);
			return true;
		}
	return false;
}

struct approvals *approvals_new(const struct run_context *context, struct recorder *recorder,
                                approvals_reply *reply, void *owner)
{
	struct approvals *approvals = mem_alloc(sizeof *approvals);
	*approvals = (struct approvals){.context = context,
	                                .reply = reply,
	                                .owner = owner,
	                                .timer = timer_new(context->loop, on_overdue, approvals),
	                                .prompt = {.recorder = recorder, .fd = -1}};
	return approvals;
}

void approvals_close(struct approvals *approvals)
{
	approvals->is_closed = true;
	while (approvals->count)
		decide(approvals, approvals->count - 1, false, "the end of the run");
}

void approvals_free(struct approvals **approvals)
{
	approvals_close(*approvals);
	mem_release(approvals);
}

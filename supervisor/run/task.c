#include "supervisor/run/task.h"

#include "base/fd.h"
#include "protocol/init.h"
#include "supervisor/profile/profile.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

int task_plan(const struct run_context *context, const cJSON *profile, uint64_t seconds,
              struct plan *plan, struct error *err)
{
	AUTO_SETTINGS struct profile_settings settings = settings_read(profile);
	settings.limits.time = seconds * 1000;
	settings.limits.grace = 0;
	struct plan_context given = {.id = context->id,
	                             .state_dir = context->state_dir,
	                             .image = images_named(context->images, settings.image),
	                             .is_task = true};
	TRY(plan_make(plan, &settings, &given, err));
	plan->sandbox.network = NETWORK_DOWN;
	plan->sandbox.group = GROUP_HELPERS;
	return 0;
}

int task_plan_default(const struct run_context *context, uint64_t seconds, struct plan *plan,
                      struct error *err)
{
	AUTO_JSON cJSON *profile = NULL;
	TRY(profile_load(PROFILE_DEFAULT, &profile, err));
	return task_plan(context, profile, seconds, plan, err);
}

int task_create(struct task *task, enum sandbox_role role, struct error *err)
{
	return backends_create(task->context->backends, role, &task->sandbox, NULL, err);
}

int task_create_from(struct task *task, struct plan *plan, struct error *err)
{
	TRY(backends_define(task->context->backends, ROLE_TASK, plan, err));
	return task_create(task, ROLE_TASK, err);
}

static bool take_progress(void *owner, const struct message *message)
{
	struct task *task = owner;
	task->started |= message->type == INIT_STARTING;
	task->ended |= message->type == INIT_EXITED || message->type == INIT_OVERDUE;
	if (message->type == INIT_EXITED)
		task->status = (uint16_t)message->number[INIT_VALUE];
	if (message->type == INIT_EXEC_FAILED)
		error_fill(&task->exec_failure, ENOENT, "cannot run the check %s: %s",
		           message->text, strerror((int)message->number[INIT_VALUE]));
	return true;
}

static const struct channel_rule task_rules[] = {
	{INIT_BUILT, take_progress, PHASES_ALL, .times = 1},
	{INIT_STARTING, take_progress, PHASES_ALL, .times = 1},
	{INIT_EXEC_FAILED, take_progress, PHASES_ALL, .times = 1},
	{INIT_NO_ROUTE, take_progress, PHASES_ALL, .times = 1},
	{INIT_EXITED, take_progress, PHASES_ALL, .times = 1},
	{INIT_OVERDUE, take_progress, PHASES_ALL, .times = 1},
	{0},
};

int task_start(struct task *task, const struct list *command, const char *input, struct error *err)
{
	struct sandbox *sandbox = task->sandbox;
	int ends[] = {-1, -1, -1};
	TRY(sandbox->ops->open_streams(sandbox, input ? STREAMS_MERGED : STREAMS_SOCKET, ends,
	                               err));
	fd_close(&ends[STDIN_FILENO]);
	task->output = ends[STDOUT_FILENO];
	task->channel = channel_make("a check", task_rules, task, task->context->sink);
	struct sandbox_command started = {.words = command, .input = input};
	TRY(sandbox->ops->start(sandbox, &started, &task->init, &(struct listeners){0}, err));
	/* A sandbox that has failed already says why on the same channel. */
	if (message_post(task->init.channel, INIT_GO, 0, "") < 0 && errno != EPIPE &&
	    errno != ECONNRESET)
		return error_system(err, "cannot tell a check to start");
	return 0;
}

int task_receive(struct task *task, struct error *err)
{
	int got = channel_receive(&task->channel, task->init.channel, err);
	if (got == -ECHILD)
		return error_context(err, "cannot run a check");
	if (got < 0 && got != -EAGAIN)
		return got;
	if (task->exec_failure.code)
		return error_set(err, ENOENT, "%s", task->exec_failure.text);
	if (got)
		return 1;
	task->sandbox->ops->wait(task->sandbox);
	return task->started && task->ended ? 0
	                                    : error_set(err, EIO, "the sandbox of a check died");
}

int task_finish(struct task *task, uint64_t deadline_ms, struct error *err)
{
	const struct run_context *context = task->context;
	for (int more = 1; more;) {
		TRY(sink_await(context->sink, context->loop, task->init.channel, deadline_ms, err));
		TRY(more = task_receive(task, err));
	}
	return task->status;
}

void task_close(struct task *task)
{
	sandbox_release(&task->sandbox);
	child_close(&task->init);
	fd_close(&task->output);
}

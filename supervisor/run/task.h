/* A short task in a sandbox of its own, under the run's ids: a check of an output, or a step that
 * prepares the run. It has no network and no secrets, and starts in an empty home of its own. */
#pragma once

#include "supervisor/run/channel.h"
#include "supervisor/run/context.h"

#include <signal.h>

struct task {
	const struct run_context *context;
	struct sandbox *sandbox;
	struct child init;
	/* What it prints. */
	int output;
	/* What its sandbox has said. The code of `exec_failure` is 0 if the command could be run.
	 */
	struct channel channel;
	bool started, ended;
	int status;
	struct error exec_failure;
};

#define TASK_NONE(run_context) \
	((struct task){ \
		.context = (run_context), .init = CHILD_NONE, .output = -1, .status = SIGKILL})
#define AUTO_TASK AUTO(task_close)

/* Plans a task of at most `seconds`, under the helpers' limits. `profile` is canonical. */
int task_plan(const struct run_context *context, const cJSON *profile, uint64_t seconds,
              struct plan *plan, struct error *err);

/* The same, for the default profile, so that the task has the host's own programs. */
int task_plan_default(const struct run_context *context, uint64_t seconds, struct plan *plan,
                      struct error *err);

/* Creates the sandbox that has been defined for `role`. */
int task_create(struct task *task, enum sandbox_role role, struct error *err);

/* Defines and creates a sandbox from `plan`. Only while the run is PREPARING. */
int task_create_from(struct task *task, struct plan *plan, struct error *err);

/* `input` is a path inside, or NULL if the task is to read from `output` too. */
int task_start(struct task *task, const struct list *command, const char *input, struct error *err);

/* Takes one message from the channel of `init`. Returns 1 while more may come, and 0 once the task
 * has ended with its `status`. */
int task_receive(struct task *task, struct error *err);
/* Waits for its end, and returns its wait status. */
int task_finish(struct task *task, uint64_t deadline_ms, struct error *err);

void task_close(struct task *task);

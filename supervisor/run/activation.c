#include "supervisor/run/activation.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/variables.h"
#include "supervisor/run/task.h"

#include <string.h>

#define WITH_BASH "exec \"$(command -v bash || echo sh)\" -c \"$0\" activate \"$@\""
#define SOURCE_ALL "for script; do . \"$script\"; done >/dev/null 2>&1; exec env -0 2>/dev/null"
#define SHELLS_OWN "_ SHLVL PWD OLDPWD"

enum { TIMEOUT_S = 60 };

void activation_apply(const struct list *activated, const struct profile_settings *settings,
                      struct plan *plan)
{
	AUTO_JSON cJSON *chosen = variables_of(settings);
	EACH (entry, *activated) {
		AUTO_FREE char *name = mem_strndup(*entry, strcspn(*entry, "="));
		if (!cJSON_GetObjectItemCaseSensitive(chosen, name) &&
		    !variable_holds_secret(settings, name))
			plan_set_variable(plan, name, *entry + strlen(name) + 1);
	}
}

/* `printed` has NAME=VALUE entries that each end in a NUL. */
static struct list find_changes(const struct buffer *printed, const struct list *before)
{
	struct list changes = {0};
	AUTO_LIST struct list ignored = list_split(SHELLS_OWN, " ");
	for (size_t at = 0; at < printed->length; at += strlen(printed->data + at) + 1) {
		const char *entry = printed->data + at;
		AUTO_FREE char *name = mem_strndup(entry, strcspn(entry, "="));
		if (strchr(entry, '=') && !list_has(before, entry) && !list_has(&ignored, name))
			list_add(&changes, entry);
	}
	return changes;
}

static int run_scripts(const struct run_context *context, struct list *activated, struct error *err)
{
	/* Checks get the result too, so nothing that a job sets may have a part in it. */
	const struct run_options *options = context->options;
	AUTO_JSON cJSON *profile = setting_select(
		profile_keys, options->base ? options->base : options->profile, SETTING_FOR_CHECKS);
	cJSON_DeleteItemFromObjectCaseSensitive(profile, "env");
	AUTO_PLAN struct plan plan = {0};
	AUTO_TASK struct task task = TASK_NONE(context);
	AUTO_BUFFER struct buffer printed = {0};
	AUTO_LIST struct list command = list_of("sh", "-c", WITH_BASH, SOURCE_ALL, NULL);
	list_add_all(&command, &context->plan->activation_scripts);
	TRY(task_plan(context, profile, TIMEOUT_S, &plan, err));
	TRY(task_create_from(&task, &plan, err));
	TRY(task_start(&task, &command, "/dev/null", err));
	int status =
		task_finish(&task, clock_monotonic_ms() + 2000 * TIMEOUT_S + plan.start_ms, err);
	TRY(status);
	if (status || fd_read_all(task.output, MIB, &printed) < 0 || !printed.length)
		return error_set(err, EIO,
		                 "one of them has ended its shell, or taken over a minute");
	*activated = find_changes(&printed, &plan.sandbox.environment);
	return 0;
}

int activation_run(const struct run_context *context, struct list *activated, struct error *err)
{
	if (context->plan->activation_scripts.count && run_scripts(context, activated, err) < 0)
		return error_context(err, "the runtime's scripts in etc/conda/activate.d");
	return 0;
}

#include "supervisor/run/activation.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "supervisor/outputs/checks.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/variables.h"

#include <string.h>

#define WITH_BASH "exec \"$(command -v bash || echo sh)\" -c \"$0\" activate \"$@\""
#define SOURCE_ALL "for script; do . \"$script\"; done >/dev/null 2>&1; exec env -0 2>/dev/null"
#define SHELLS_OWN "_ SHLVL PWD OLDPWD"

enum { TIMEOUT_S = 60 };

void activation_apply(const struct run *run, const cJSON *profile, struct plan *plan)
{
	AUTO_JSON cJSON *chosen = variables_of(profile);
	for (size_t i = 0; i < run->activated.count; i++) {
		const char *entry = run->activated.items[i], *equals = strchr(entry, '=');
		AUTO_FREE char *name = mem_strndup(entry, (size_t)(equals - entry));
		if (!cJSON_GetObjectItemCaseSensitive(chosen, name) &&
		    !cJSON_GetObjectItemCaseSensitive(json_get(profile, "secret_env"), name))
			plan_set_variable(plan, name, equals + 1);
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

/* Checks get the result too, so nothing that a job sets may have a part in it. */
static cJSON *make_profile(const struct run *run)
{
	const struct run_options *options = run->options;
	cJSON *profile = setting_select(
		profile_keys, options->base ? options->base : options->profile, SETTING_FOR_CHECKS);
	cJSON_DeleteItemFromObjectCaseSensitive(profile, "env");
	json_set(profile, "command",
	         cJSON_CreateStringArray((const char *[]){"sh", "-c", WITH_BASH, SOURCE_ALL}, 4));
	return profile;
}

static int run_scripts(struct run *run, struct error *err)
{
	const struct list *scripts = &run->plan.activation_scripts;
	AUTO_JSON cJSON *profile = make_profile(run);
	AUTO(plan_free) struct plan plan = PLAN_NONE;
	AUTO_CHECK struct check check = CHECK_NONE;
	AUTO_BUFFER struct buffer printed = {0};
	TRY(check_make_plan(run, profile, TIMEOUT_S, &plan, err));
	for (size_t i = 0; i < scripts->count; i++)
		list_add(&plan.command, scripts->items[i]);
	TRY(check_launch(run, &plan, &run->slot.cgroup.helpers, "/dev/null", &check, err));
	int status = check_finish(run, &check, clock_monotonic_ms() + 2000 * TIMEOUT_S, err);
	TRY(status);
	if (status || fd_read_all(check.output, MIB, &printed) < 0 || !printed.length)
		return error_set(err, EIO,
		                 "one of them has ended its shell, or taken over a minute");
	run->activated = find_changes(&printed, &plan.environment);
	return 0;
}

int activation_run(struct run *run, struct error *err)
{
	if (!run->plan.activation_scripts.count)
		return 0;
	if (run_scripts(run, err) < 0)
		return error_context(err, "the runtime's scripts in etc/conda/activate.d");
	activation_apply(run, run->options->profile, &run->plan);
	return 0;
}

#include "supervisor/outputs/checks.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/profile/keys.h"
#include "supervisor/run/activation.h"

#include <unistd.h>

#define PYTHON "/usr/bin/python3"
#define SEARCH_PATHS "PATH PYTHONPATH NODE_PATH LD_LIBRARY_PATH PERL5LIB RUBYLIB CLASSPATH HOME"

/* The validator keeps its own time for each file, and the collection has a deadline. */
enum { CHECK_S = 60, VALIDATOR_S = 86400 };

/* The payload has written /downloads, so a check must not look for its code there. */
static void drop_downloads_from_paths(cJSON *variables)
{
	AUTO_LIST struct list names = list_split(SEARCH_PATHS, " ");
	for (size_t i = 0; i < names.count; i++) {
		AUTO_LIST struct list folders =
			list_split(json_text(variables, names.items[i], ""), ":");
		AUTO_LIST struct list kept = {0};
		for (size_t at = 0; at < folders.count; at++) {
			AUTO_FREE char *folder = path_normalise(ROOT_HOME, folders.items[at]);
			if (!path_within(folder, ROOT_DOWNLOADS))
				list_add(&kept, folders.items[at]);
		}
		AUTO_FREE char *value = list_join(&kept, ":");
		if (!kept.count)
			cJSON_DeleteItemFromObjectCaseSensitive(variables, names.items[i]);
		else if (kept.count < folders.count)
			json_set_text(variables, names.items[i], value);
	}
}

/* A job's rules follow those of its base. What a job sets reaches only its own rules' checks. */
static enum sandbox_role role_of(const struct run_context *context,
                                 const struct output_settings *rule)
{
	size_t index = (size_t)(rule - context->settings->outputs.items);
	const struct run_options *options = context->options;
	return options->base && index >= options->base_output_rules ? ROLE_JOB_CHECK : ROLE_CHECK;
}

static int define(const struct run_context *context, enum sandbox_role role, struct plan *plan,
                  struct error *err)
{
	root_add(&plan->sandbox.root, ROOT_PAYLOAD_DOWNLOADS, ROOT_DOWNLOADS, NULL);
	plan->sandbox.keeps_downloads = true;
	return backends_define(context->backends, role, plan, err);
}

static int define_command(const struct run_context *context, enum sandbox_role role,
                          const struct list *activated, struct error *err)
{
	const struct run_options *options = context->options;
	bool is_of_base = options->base && role == ROLE_CHECK;
	AUTO_JSON cJSON *profile = setting_select(
		profile_keys, is_of_base ? options->base : options->profile, SETTING_FOR_CHECKS);
	drop_downloads_from_paths(json_get(profile, "env"));
	AUTO_SETTINGS struct profile_settings settings = settings_read(profile);
	AUTO_PLAN struct plan plan = {0};
	TRY(task_plan(context, profile, CHECK_S, &plan, err));
	activation_apply(activated, &settings, &plan);
	plan.sandbox.group = GROUP_CHECKS;
	return define(context, role, &plan, err);
}

static struct list validator_command(void)
{
	return list_of(PYTHON, "-I", "-W", "ignore", "-c", builtin_validator, NULL);
}

/* Adds the schema to the validator's plan, and has the validator look at it alone. What that says
 * of the caller's own schema is no payload text. */
static int add_schema(const struct run_context *context, const struct output_settings *rule,
                      struct plan *plan, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	AUTO_JSON cJSON *parsed = NULL;
	AUTO_TASK struct task task = TASK_NONE(context);
	AUTO_LIST struct list command = validator_command();
	ptrdiff_t index = rule - context->settings->outputs.items;
	AUTO_FREE char *path = mem_format("/run/schemas/%td.json", index);
	list_format(&command, "%td", index);
	TRY(file_read_text(rule->schema, MIB, &text, err));
	root_add(&plan->sandbox.root, ROOT_FILE, path, buffer_text(&text));
	int status = json_parse(buffer_text(&text), &parsed, err);
	if (status == 0 && access(PYTHON, X_OK) < 0)
		status = error_set(err, ENOENT, CHECKS_NO_VALIDATOR "; install python3-jsonschema");
	if (status == 0 && (status = task_create_from(&task, plan, err)) == 0 &&
	    (status = task_start(&task, &command, "/dev/null", err)) == 0)
		status = task_finish(&task, clock_monotonic_ms() + 2000 * CHECK_S, err);
	if (status > 0) {
		AUTO_BUFFER struct buffer words = {0};
		fd_read_all(task.output, MIB, &words);
		AUTO_FREE char *cause = text_trim(buffer_text(&words));
		error_fill(err, EINVAL, "%s", cause);
	}
	return status ? error_context(err, "the schema %s", rule->schema) : 0;
}

/* The validator is the host's, whatever root and runtimes the payload has. */
static int define_validator(const struct run_context *context, struct error *err)
{
	AUTO_PLAN struct plan plan = {0};
	EACH (rule, context->settings->outputs) {
		if (rule->schema && !plan.sandbox.root.count)
			TRY(task_plan_default(context, VALIDATOR_S, &plan, err));
		if (rule->schema)
			TRY(add_schema(context, rule, &plan, err));
	}
	return plan.sandbox.root.count ? define(context, ROLE_VALIDATOR, &plan, err) : 0;
}

int checks_prepare(const struct run_context *context, const struct list *activated,
                   struct error *err)
{
	bool is_defined[SANDBOX_ROLES] = {0};
	EACH (rule, context->settings->outputs) {
		enum sandbox_role role = role_of(context, rule);
		if (!rule->check.count || is_defined[role])
			continue;
		TRY(define_command(context, role, activated, err));
		is_defined[role] = true;
	}
	return define_validator(context, err);
}

int checks_start(struct task *task, size_t index, enum check_kind kind, const char *path,
                 struct error *err)
{
	const struct profile_settings *settings = task->context->settings;
	const struct output_settings *rule =
		index < settings->outputs.count ? &settings->outputs.items[index] : NULL;
	if (!rule || (kind == CHECK_SCHEMA ? !rule->schema : !rule->check.count))
		return error_invalid(err, "the collector asked for a check that no rule has");
	if (kind == CHECK_SCHEMA) {
		AUTO_LIST struct list command = validator_command();
		TRY(task_create(task, ROLE_VALIDATOR, err));
		return task_start(task, &command, NULL, err);
	}
	AUTO_FREE char *file = mem_format(ROOT_DOWNLOADS "/%s", path);
	AUTO_LIST struct list command = {0};
	list_add_all(&command, &rule->check);
	list_add(&command, file);
	TRY(task_create(task, role_of(task->context, rule), err));
	return task_start(task, &command, file, err);
}

#include "supervisor/outputs/checks.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/message.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/plan/sizing.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/profile.h"
#include "supervisor/run/activation.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/loop.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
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
static cJSON *profile_for_command(const struct run *run, size_t index, const cJSON *rule)
{
	const struct run_options *options = run->options;
	bool is_bases = index < json_length(json_get(options->base, "outputs"));
	cJSON *profile = setting_select(profile_keys, is_bases ? options->base : options->profile,
	                                SETTING_FOR_CHECKS);
	drop_downloads_from_paths(json_get(profile, "env"));
	json_set(profile, "command", cJSON_Duplicate(json_get(rule, "check"), true));
	return profile;
}

/* The validator is the host's, whatever root and runtimes the payload had. */
static int profile_for_validator(cJSON **profile, struct error *err)
{
	const char *validator[] = {PYTHON, "-I", "-W", "ignore", "-c", builtin_validator};
	TRY(profile_load(PROFILE_DEFAULT, profile, err));
	json_set(*profile, "command", cJSON_CreateStringArray(validator, COUNT_OF(validator)));
	return 0;
}

int check_make_plan(const struct run *run, cJSON *profile, uint64_t seconds, struct plan *plan,
                    struct error *err)
{
	struct plan_context context = {.id = run->id,
	                               .state_dir = run->state_dir,
	                               .payload_id = slot_id(&run->slot, LEASE_PAYLOAD)};
	json_set_count(json_get(profile, "limits"), "time", seconds);
	json_set_count(json_get(profile, "limits"), "grace", 0);
	return plan_make(plan, profile, &context, err);
}

int check_launch(struct run *run, const struct plan *plan, const struct cgroup_group *group,
                 const char *input, struct check *check, struct error *err)
{
	int ends[2];
	if ((input ? pipe2(ends, O_CLOEXEC)
	           : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) < 0)
		return error_system(err, "cannot make a pipe for a check");
	check->output = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	if (fchown(theirs, plan->root.owner, plan->root.owner) < 0)
		return error_system(err, "cannot make a pipe for a check");
	struct payload payload = {
		.streams = {theirs, theirs, theirs}, .input = input, .filter = &plan->filter};
	TRY(launch_sandbox(run, plan, group, payload, &check->init, err));
	helper_tell(&check->init, &(struct message){MESSAGE_GO}, -1);
	return 0;
}

static void show_downloads(struct run *run, struct plan *plan)
{
	root_add(&plan->root, ROOT_WRITABLE, ROOT_DOWNLOADS, NULL)->fd =
		fd_take(&run->outputs.downloads);
}

/* With `trial`, the number of a rule, it only looks at that rule's schema. */
static int start_validator(struct run *run, const char *trial, struct check *check,
                           struct error *err)
{
	AUTO_JSON cJSON *profile = NULL;
	AUTO(plan_free) struct plan plan = PLAN_NONE;
	TRY(profile_for_validator(&profile, err));
	TRY(check_make_plan(run, profile, trial ? CHECK_S : VALIDATOR_S, &plan, err));
	for (size_t i = 0; i < run->outputs.schemas.count; i++) {
		AUTO_FREE char *path = mem_format("/run/schemas/%zu.json", i);
		root_add(&plan.root, ROOT_FILE, path, run->outputs.schemas.items[i]);
	}
	if (trial)
		list_add(&plan.command, trial);
	else
		show_downloads(run, &plan);
	/* The validator's needs do not depend on the limits that suit the payload. */
	return check_launch(run, &plan, &run->slot.cgroup.helpers, trial ? "/dev/null" : NULL,
	                    check, err);
}

int check_start(struct run *run, size_t index, enum check_kind kind, const char *path,
                struct check *check, struct error *err)
{
	const cJSON *rule =
		index < INT32_MAX
			? cJSON_GetArrayItem(json_get(run->options->profile, "outputs"), (int)index)
			: NULL;
	if (!json_get(rule, kind == CHECK_SCHEMA ? "schema" : "check"))
		return error_invalid(err, "the collector asked for a check that no rule has");
	if (kind == CHECK_SCHEMA)
		return start_validator(run, NULL, check, err);
	AUTO_JSON cJSON *profile = profile_for_command(run, index, rule);
	AUTO(plan_free) struct plan plan = PLAN_NONE;
	TRY(check_make_plan(run, profile, CHECK_S, &plan, err));
	AUTO_FREE char *file = mem_format(ROOT_DOWNLOADS "/%s", path);
	list_add(&plan.command, file);
	show_downloads(run, &plan);
	sizing_add(&plan, &run->slot.cgroup);
	activation_apply(run, profile, &plan);
	/* A job may have lowered the limits, and a check that cannot fork may pass by mistake. */
	if (index < json_length(json_get(run->options->base, "outputs")))
		TRY(cgroup_limit_payload(&run->slot.cgroup, &plan.limits, err));
	return check_launch(run, &plan, &run->slot.cgroup.payload, file, check, err);
}

int check_finish(struct run *run, struct check *check, uint64_t deadline, struct error *err)
{
	int status = SIGKILL;
	bool started = false, ended = false;
	for (;;) {
		struct message message;
		AUTO_CLOSE int fd = -1;
		TRY(loop_await(run, check->init.channel, deadline, err));
		int got = message_receive(check->init.channel, &message, &fd, 0);
		if (got < 0)
			return error_set(err, EIO, "cannot hear a check: %s", strerror(-got));
		if (!got)
			break;
		if (message.type == MESSAGE_FAILED)
			return error_set(err, EIO, "cannot run a check: %s", message.text);
		if (message.type == MESSAGE_EXEC_FAILED)
			return error_set(err, ENOENT, "cannot run the check %s: %s", message.text,
			                 strerror((int)message.number[0]));
		started |= message.type == MESSAGE_STARTING;
		ended |= message.type == MESSAGE_EXITED || message.type == MESSAGE_BACKSTOP;
		if (message.type == MESSAGE_EXITED)
			status = (int)message.number[0];
		if (message.type == MESSAGE_DOWNLOADS) {
			fd_close(&run->outputs.downloads);
			run->outputs.downloads = fd_take(&fd);
		}
	}
	helper_reap(&check->init);
	return started && ended ? status : error_set(err, EIO, "the sandbox of a check died");
}

void check_close(struct check *check)
{
	helper_dismiss(&check->init);
	fd_close(&check->output);
}

/* What the validator says of the caller's own schema is no payload text. */
static int try_schema(struct run *run, size_t index, struct error *err)
{
	AUTO_CHECK struct check check = CHECK_NONE;
	AUTO_BUFFER struct buffer words = {0};
	if (access(PYTHON, X_OK) < 0)
		return error_set(err, ENOENT, CHECK_NO_VALIDATOR "; install python3-jsonschema");
	AUTO_FREE char *number = mem_format("%zu", index);
	TRY(start_validator(run, number, &check, err));
	int status = check_finish(run, &check, clock_monotonic_ms() + 2000 * CHECK_S, err);
	if (status <= 0)
		return status;
	fd_read_all(check.output, MIB, &words);
	AUTO_FREE char *cause = text_trim(buffer_text(&words));
	return error_invalid(err, "%s", cause);
}

int check_prepare_schemas(struct run *run, struct error *err)
{
	struct list *schemas = &run->outputs.schemas;
	JSON_EACH (rule, json_get(run->options->profile, "outputs")) {
		const char *path = json_text(rule, "schema", NULL);
		AUTO_BUFFER struct buffer text = {0};
		AUTO_JSON cJSON *parsed = NULL;
		if (path)
			TRY(file_read_text(path, MIB, &text, err));
		list_add(schemas, buffer_text(&text));
		if (path && (json_parse(buffer_text(&text), &parsed, err) < 0 ||
		             try_schema(run, schemas->count - 1, err) < 0))
			return error_context(err, "the schema %s", path);
	}
	return 0;
}

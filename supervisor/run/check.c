#include "supervisor/run/check.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/profile/profile.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/loop.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define PYTHON "/usr/bin/python3"
#define SCHEMA_INSIDE "/run/schema.json"

enum { CHECK_S = 60 };

/* The validator is the host's, whatever root and runtimes the payload had. */
static int make_profile(const struct run *run, const cJSON *rule, enum check_kind kind,
                        cJSON **profile, struct error *err)
{
	static const char *const kept[] = {"mounts", "runtimes", "root", "seccomp",
	                                   "env",    "limits",   NULL};
	const char *validator[] = {PYTHON, "-I", "-c", builtin_validator, SCHEMA_INSIDE};
	if (kind == CHECK_SCHEMA)
		TRY(profile_load(PROFILE_DEFAULT, profile, err));
	else
		*profile = json_pick(run->request->profile, kept);
	json_set(*profile, "command",
	         kind == CHECK_SCHEMA ? cJSON_CreateStringArray(validator, COUNT_OF(validator))
	                              : cJSON_Duplicate(json_get(rule, "check"), true));
	json_set_text(*profile, "workdir", ROOT_DOWNLOADS);
	json_set_count(json_get(*profile, "limits"), "time", CHECK_S);
	json_set_count(json_get(*profile, "limits"), "grace", 0);
	return 0;
}

int check_launch(struct run *run, const struct plan *plan, const struct cgroup_group *group,
                 const char *input, struct check *check, struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(err, "cannot make a pipe for a check");
	check->output = ends[0];
	AUTO_CLOSE int writer = ends[1];
	if (fchown(writer, plan->root.owner, plan->root.owner) < 0)
		return error_system(err, "cannot make a pipe for a check");
	struct payload payload = {
		.streams = {-1, writer, writer}, .input = input, .filter = &plan->filter};

	TRY(launch_sandbox(run, plan, group, payload, &check->init, err));
	helper_tell(&check->init, &(struct message){MESSAGE_GO}, -1);
	return 0;
}

int check_start(struct run *run, size_t index, enum check_kind kind, const char *path,
                struct check *check, struct error *err)
{
	const cJSON *rule =
		index < INT32_MAX
			? cJSON_GetArrayItem(json_get(run->request->profile, "outputs"), (int)index)
			: NULL;
	if (!json_get(rule, kind == CHECK_SCHEMA ? "schema" : "check"))
		return error_invalid(err, "the collector asked for a check that no rule has");
	AUTO_JSON cJSON *profile = NULL;
	AUTO(plan_free) struct plan plan = PLAN_NONE;
	struct plan_context context = {run->id, run->state_dir, slot_id(&run->slot, LEASE_PAYLOAD)};
	TRY(make_profile(run, rule, kind, &profile, err));
	TRY(plan_make(&plan, profile, &context, err));
	AUTO_FREE char *file =
		path ? mem_format(ROOT_DOWNLOADS "/%s", path) : mem_strdup("/dev/null");
	if (path) {
		list_add(&plan.command, file);
		root_add(&plan.root, ROOT_WRITABLE, ROOT_DOWNLOADS, NULL)->fd =
			fd_take(&run->outputs.downloads);
	}
	if (kind == CHECK_SCHEMA)
		root_add(&plan.root, ROOT_FILE, SCHEMA_INSIDE, run->outputs.schemas.items[index]);
	/* The validator's needs do not depend on the limits that suit the payload. */
	const struct cgroup *cgroup = &run->slot.cgroup;
	return check_launch(run, &plan, kind == CHECK_SCHEMA ? &cgroup->helpers : &cgroup->payload,
	                    file, check, err);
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
		return error_set(err, ENOENT, "there is no validator; install python3-jsonschema");
	TRY(check_start(run, index, CHECK_SCHEMA, NULL, &check, err));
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
	JSON_EACH (rule, json_get(run->request->profile, "outputs")) {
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

#include "supervisor/run/launch.h"

#include "base/fd.h"
#include "supervisor/record/log.h"
#include "supervisor/run/redaction.h"
#include "supervisor/run/standby.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static bool has_checks(const cJSON *profile)
{
	JSON_EACH (rule, json_get(profile, "outputs"))
		if (json_get(rule, "schema") || json_get(rule, "check"))
			return true;
	return false;
}

int launch_sandbox(const struct run *run, const struct plan *plan, const struct cgroup_group *group,
                   struct payload payload, struct child *init, struct error *err)
{
	AUTO_CGROUP_FDS struct cgroup_fds payload_cgroup = CGROUP_FDS_NONE;
	AUTO_CGROUP_FDS struct cgroup_fds helpers_cgroup = CGROUP_FDS_NONE;
	TRY(cgroup_open_fds(group, &payload_cgroup, err));
	TRY(cgroup_open_fds(&run->slot.cgroup.helpers, &helpers_cgroup, err));
	AUTO_CLOSE int program = helper_open("paddock-init", err);
	TRY(program);
	payload.command = plan->command.items;
	payload.environment = plan->environment.items;
	payload.workdir = plan->workdir;
	payload.cgroup_fds = &payload_cgroup;
	struct sandbox_spec spec = {
		.payload = payload,
		.root = &plan->root,
		.init_program = program,
		.init_id = slot_id(&run->slot, LEASE_INIT),
		.init_cgroup = &helpers_cgroup,
		.backstop_ms = plan->time_ms + plan->grace_ms + RUN_BACKSTOP_MARGIN_MS,
		.clones_downloads = has_checks(run->options->profile),
	};
	return sandbox_start(&spec, init, err);
}

/* Init's uid owns the payload's user namespace, which is what allows reading its memory. */
static cJSON *recorder_settings(const struct run *run, const struct recording *recording)
{
	static const char *const copied[] = {"require_browser_sandbox", NULL};
	const struct run_options *options = run->options;
	cJSON *settings = json_pick(options->profile, copied);
	json_set_count(settings, "uid", slot_id(&run->slot, LEASE_INIT));
	cJSON_AddItemReferenceToObject(settings, "redact", run->secrets.redaction);
	const int *caller = recording->streams->caller;
	if (recording->command)
		json_set(settings, "command", json_new_strings(recording->command));
	json_set_flag(settings, "session", recording->is_session);
	json_set_count(settings, "log_size", json_count(options->profile, "limits.log"));
	json_set_count(settings, "redact_stdout", recording->redaction);
	json_set_text(settings, "browser", run->plan.browser ? run->plan.browser : "");
	json_set_flag(settings, "terminal", recording->terminal);
	json_set_flag(settings, "input", recording->streams->recorder[STDIN_FILENO] >= 0);
	json_set_flag(settings, "raw", recording->raw);
	json_set_flag(settings, "explain", options->explain && !recording->is_session);
	json_set_flag(settings, "separate_errors",
	              recording->streams->recorder[STDERR_FILENO] >= 0);
	json_set_count(settings, "to_terminal",
	               (unsigned)(isatty(caller[STDIN_FILENO]) << STDIN_FILENO |
	                          isatty(caller[STDOUT_FILENO]) << STDOUT_FILENO |
	                          isatty(caller[STDERR_FILENO]) << STDERR_FILENO));
	return settings;
}

static int open_log(const struct run *run, const char *name, int flags, struct error *err)
{
	int fd = openat(run->record.dir, name, O_WRONLY | O_CLOEXEC | flags, 0600);
	return fd < 0 ? error_system(err, "cannot open %s/%s", run->record.path, name) : fd;
}

struct recording launch_main_recording(const struct run *run)
{
	const struct run_options *options = run->options;
	/* What goes to standard error in place of standard output is treated as the rest there. */
	const char *choice = json_text(options->profile, "redact_stdout", NULL);
	return (struct recording){.command = &run->plan.command,
	                          .streams = &run->streams,
	                          .terminal = options->terminal,
	                          .raw = options->raw,
	                          .redaction =
	                                  redaction_choose(options->spares_output ? NULL : choice,
	                                                   run->stdout_is_data)};
}

int launch_recorder(const struct run *run, const struct recording *recording, struct child *child,
                    struct error *err)
{
	const struct filter *filter = &run->plan.filter;
	AUTO_CLOSE int policy = fd_from_memory(filter->code, filter->length * sizeof *filter->code);
	if (policy < 0)
		return error_system(err, "cannot pass the seccomp filter to the recorder");
	AUTO_CLOSE int log = -1;
	AUTO_CLOSE int tail = -1;
	if (!recording->is_session) {
		TRY(log = open_log(run, LOG_FILE, O_APPEND, err));
		TRY(tail = open_log(run, LOG_TAIL_FILE, O_CREAT, err));
	}
	AUTO_JSON cJSON *settings = recorder_settings(run, recording);
	const int *ends = recording->streams->recorder;
	const int fds[RECORDER_FD_END - HELPER_FIRST_OWN_FD] = {ends[0], ends[1], ends[2],
	                                                        policy,  log,     tail};
	struct helper_spec spec = {.name = "paddock-recorder",
	                           .cgroup = &run->slot.cgroup.helpers,
	                           .settings = settings,
	                           .streams = recording->streams->caller,
	                           .fds = fds,
	                           .fd_count = COUNT_OF(fds)};
	return helper_start(&spec, child, err);
}

int launch_payload(struct run *run, struct error *err)
{
	/* A detached supervisor's standard error is for its own messages alone. */
	if (run->options->detached)
		run->streams.caller[STDERR_FILENO] = STDOUT_FILENO;
	else if (run->options->spares_output)
		run->streams.caller[STDOUT_FILENO] = STDERR_FILENO;
	run->stdout_is_data = !run->options->spares_output && redaction_is_data(STDOUT_FILENO);
	TRY(streams_open(&run->streams, &run->plan.root, run->options->terminal, err));
	uint64_t pass = 0;
	if ((run->standby.waiting = standby_is_possible(run)))
		arc4random_buf(&pass, sizeof pass);
	AUTO_FILTER struct filter asking =
		filter_asking(&run->plan.filter, run->options->explain, pass);
	const int *streams = run->streams.payload;
	struct payload payload = {.streams = {streams[0], streams[1], streams[2]},
	                          .terminal = run->options->terminal,
	                          .filter = &asking,
	                          .listens = true,
	                          .exec_pass = pass};
	struct recording recording = launch_main_recording(run);
	/* The recorder loads while the kernel makes the namespaces. */
	if (!run->standby.waiting)
		TRY(launch_recorder(run, &recording, &run->recorder, err));
	TRY(launch_sandbox(run, &run->plan, &run->slot.cgroup.payload, payload, &run->init, err));
	if (run->standby.waiting)
		streams_hand_to_payload(&run->streams);
	else
		streams_hand_over(&run->streams);
	return 0;
}

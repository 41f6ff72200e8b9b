/* paddock open, connect, close and wait. */
#include "base/error.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/mem.h"
#include "base/message.h"
#include "protocol/control.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/options.h"
#include "supervisor/cli/run_options.h"
#include "supervisor/cli/show.h"
#include "supervisor/control/connector.h"
#include "supervisor/control/socket.h"
#include "supervisor/record/record.h"
#include "supervisor/run/options.h"
#include "supervisor/run/report.h"
#include "supervisor/run/run.h"

#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/pidfd.h>

static const struct option open_options[] = {
	{"connect", 0, NULL,
         "Serve a program on standard input and output, and end when that does"},
	{"pooled", 0, NULL, "The same, but warm up, and wait until that program takes the sandbox"},
	{.then = pool_option_table},
};
static const struct option no_options[] = {{0}};
static const struct option wait_options[] = {{"json", 0, NULL, "Print the result"}, {0}};

static int refuse_to_open(const struct arguments *arguments, const struct error *err)
{
	struct run_options options = run_options_read(arguments);
	return run_refuse(&options, err);
}

static int prepare(const struct arguments *arguments, struct run_options *options,
                   struct error *err)
{
	if (arguments->operands.count)
		return error_invalid(err, "an open sandbox starts with no command; give it one "
		                          "afterwards, with `paddock exec ID -- COMMAND`");
	if (options->terminal)
		return error_invalid(
			err,
			"an open sandbox has no terminal; `paddock exec -t` gives a command one");
	return run_options_load_profile(arguments, options, err);
}

static int perform_open(const struct arguments *arguments)
{
	struct error err;
	struct run_options options = run_options_read(arguments);
	options.is_open = options.detached = true;
	options.is_pooled = options_get(arguments, "pooled");
	options.connects = options.is_pooled || options_get(arguments, "connect");
	int status = prepare(arguments, &options, &err) < 0 ? run_refuse(&options, &err)
	                                                    : run_perform(&options);
	json_release(&options.profile);
	return status;
}

/* The connector reads the reply. */
static int ask_to_connect(const struct arguments *arguments, struct error *err)
{
	struct control_target target;
	TRY(control_find(arguments->operands.items[0], (uid_t)arguments->only_of, &target, err));
	AUTO_CLOSE int channel = control_open(target, err);
	TRY(channel);
	if (message_post(channel, CONTROL_CONNECT, arguments->only_of != 0, "") < 0)
		return error_system(err, "cannot pass the request on");
	return fd_take(&channel);
}

static int perform_connect(const struct arguments *arguments)
{
	struct error err;
	int channel = ask_to_connect(arguments, &err);
	return channel < 0 ? say_error(&err) : connector_become(channel, -1, "connect");
}

static int ask_to_close(struct control_target target, int supervisor, struct error *err)
{
	struct message request = {CONTROL_CLOSE};
	AUTO_FREE char *who = caller_describe("close");
	snprintf(request.text, sizeof request.text, "%s", who);
	int result;
	do
		result = control_ask(target, &request, -1, NULL, err);
	while (result == -EPIPE && control_outlives_hangup(supervisor));
	/* A run that is ending by itself has an ending to report. */
	bool is_ending = result == -ENOENT || result == -ECONNREFUSED || result == -EPIPE ||
	                 result == -ESRCH;
	return is_ending ? 0 : result;
}

/* A run that has ended already is no error: its record says how. */
static int await_end(const struct arguments *arguments, bool closes, struct error *err)
{
	struct control_target target;
	int found =
		control_find(arguments->operands.items[0], (uid_t)arguments->only_of, &target, err);
	if (found < 0)
		return found == -ENOENT ? 0 : found;
	AUTO_CLOSE int supervisor = pidfd_open(target.pid, 0);
	if (supervisor < 0)
		return errno == ESRCH ? 0 : error_system(err, "cannot watch the run's supervisor");
	if (closes)
		TRY(ask_to_close(target, supervisor, err));
	return fd_wait(supervisor, POLLIN, -1) < 0 ? error_system(err, "cannot wait for the run")
	                                           : 0;
}

/* The monitor of a supervisor that was killed keeps the record locked for a moment more. */
static int read_result(const struct arguments *arguments, cJSON **result, struct error *err)
{
	AUTO_RECORD struct record record = RECORD_NONE;
	TRY(show_open(arguments, &record, err));
	if (show_is_running(&record) && flock(record.dir, LOCK_SH) == 0) {
		record_close(&record);
		TRY(show_open(arguments, &record, err));
	}
	*result = show_read(&record);
	return json_text(*result, "reason", NULL)
	               ? 0
	               : error_set(err, EIO, "cannot read the result in %s", record.path);
}

static int report_end(const struct arguments *arguments, bool closes)
{
	struct error err;
	AUTO_JSON cJSON *result = NULL;
	if (await_end(arguments, closes, &err) < 0 || read_result(arguments, &result, &err) < 0)
		return say_error(&err);
	report_say_ending(result);
	if (options_get(arguments, "json"))
		show_json(result);
	return cJSON_IsNumber(json_get(result, "exit_code")) ? (int)json_count(result, "exit_code")
	                                                     : EXIT_REFUSED;
}

static int perform_close(const struct arguments *arguments)
{
	return report_end(arguments, true);
}

static int perform_wait(const struct arguments *arguments)
{
	return report_end(arguments, false);
}

const struct command command_open = {
	.name = "open",
	.usage = "[OPTIONS]",
	.summary = "Start a sandbox with no command, and print its id once it is ready",
	.options = open_options,
	.perform = perform_open,
	.refuse = refuse_to_open,
	.max_operands = SIZE_MAX,
	.command_at = 1,
};

const struct command command_connect = {
	.name = "connect",
	.usage = "ID",
	.summary = "Let a program use an open sandbox, over standard input and output",
	.options = no_options,
	.perform = perform_connect,
	.min_operands = 1,
	.max_operands = 1,
	.for_submitters = true,
};

const struct command command_close = {
	.name = "close",
	.usage = "[--json] ID",
	.summary = "End an open sandbox as a success: check its files and publish them",
	.options = wait_options,
	.perform = perform_close,
	.min_operands = 1,
	.max_operands = 1,
	.for_submitters = true,
};

const struct command command_wait = {
	.name = "wait",
	.usage = "[--json] ID",
	.summary = "Wait for a run's end, and exit with its status",
	.options = wait_options,
	.perform = perform_wait,
	.min_operands = 1,
	.max_operands = 1,
	.for_submitters = true,
};

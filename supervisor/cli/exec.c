/* paddock exec, pause and resume. */
#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "supervisor/advice/missing.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/advice.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/run_options.h"
#include "supervisor/control/socket.h"
#include "supervisor/profile/readers.h"
#include "supervisor/record/result.h"
#include "supervisor/run/redaction.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* For the last output of a command that has left processes behind. */
enum { LAST_OUTPUT_MS = 100 };

static const struct option exec_options[] = {
	{"workdir", 'w', "DIR", "The command's working directory"},
	{"env", 'e', "NAME[=VALUE]", "Set a variable, or pass the caller's"},
	{"timeout", 0, "TIME", "Kill the command and all that it has started after this long",
         "limits.time"},
	{"detach", 'd', NULL, "Return once the command has started"},
	{"tty", 't', NULL, "Give the command a terminal of its own"},
	{"interactive", 'i', NULL, "No effect: standard input is always passed on"},
	{"redact", 0, "all|declared|none", "Which secrets are hidden on standard output",
         "redact_stdout"},
	{"raw", 0, NULL, "Do not filter standard output and error"},
	{0},
};
static const struct option no_options[] = {{0}};

static int check_options(const struct arguments *arguments, const cJSON *settings,
                         struct error *err)
{
	if (options_get(arguments, "detach") && options_get(arguments, "tty"))
		return error_invalid(err, "a detached command has no terminal; leave out -t or -d");
	if (arguments->only_of && (options_get(arguments, "raw") ||
	                           strcmp(json_text(settings, "redact_stdout", "all"), "all") != 0))
		return error_set(err, EPERM, SUBMITTER_REDACTS_ALL);
	return 0;
}

/* Of two with one name, the later wins. */
static int read_variables(const struct arguments *arguments, struct list *variables,
                          struct error *err)
{
	AUTO_LIST struct list names = {0};
	for (size_t i = arguments->count; i-- > 0;) {
		const char *text = arguments->given[i].value;
		AUTO_FREE char *name = mem_strndup(text, strcspn(text, "="));
		if (strcmp(arguments->given[i].option->name, "env") != 0 || list_has(&names, name))
			continue;
		const char *value = text[strlen(name)] ? text + strlen(name) + 1 : getenv(name);
		if (check_variable_name(name, err) < 0)
			return error_context(err, "--env");
		if (!value && caller_lacks_variable(name, err) < 0)
			return error_context(err, "--env");
		list_add(&names, name);
		list_format(variables, "%s=%s", name, value);
	}
	return 0;
}

static int write_command(const struct arguments *arguments, const struct list *variables)
{
	AUTO_BUFFER struct buffer text = {0};
	const char *workdir = options_get(arguments, "workdir");
	buffer_add(&text, workdir ? workdir : "", workdir ? strlen(workdir) + 1 : 1);
	EACH (variable, *variables)
		buffer_add(&text, *variable, strlen(*variable) + 1);
	const struct list *words = &arguments->operands;
	for (size_t i = 1; i < words->count; i++)
		buffer_add(&text, words->items[i], strlen(words->items[i]) + 1);
	return fd_from_memory(text.data, text.length);
}

static int send_request(const struct arguments *arguments, struct error *err)
{
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	AUTO_LIST struct list variables = {0};
	struct control_target target;
	TRY(run_options_apply(arguments, settings, err));
	TRY(check_options(arguments, settings, err));
	TRY(read_variables(arguments, &variables, err));
	TRY(control_find(arguments->operands.items[0], (uid_t)arguments->only_of, &target, err));
	AUTO_CLOSE int file = write_command(arguments, &variables);
	if (file < 0)
		return error_system(err, "cannot pass the command on");
	AUTO_CLOSE int connection = control_open(target, err);
	TRY(connection);
	bool is_detached = options_get(arguments, "detach");
	struct message message = {
		CONTROL_EXEC,
		{[EXEC_TERMINAL] = options_get(arguments, "tty") != NULL,
	         [EXEC_RAW] = options_get(arguments, "raw") != NULL,
	         [EXEC_IS_DATA] = !is_detached && redaction_is_data(STDOUT_FILENO),
	         [EXEC_DETACHED] = is_detached,
	         [EXEC_TIMEOUT_MS] = (int64_t)(json_number(settings, "limits.time") * 1000 + 0.5),
	         [EXEC_VARIABLE_COUNT] = (int64_t)variables.count}};
	snprintf(message.text, sizeof message.text, "%s", json_text(settings, "redact_stdout", ""));
	message_send(connection, &message, file);
	for (int fd = 0; fd < 3; fd++)
		message_send(connection, &message, is_detached ? -1 : fd);
	if (is_detached && caller_has_input())
		say("standard input was not read, since the command is detached");
	return fd_take(&connection);
}

static int perform_exec(const struct arguments *arguments)
{
	struct error err;
	AUTO_CLOSE int connection = send_request(arguments, &err);
	const char *command = arguments->operands.items[1];
	/* A submitter must not learn what root can find. */
	AUTO_FREE char *on_host = arguments->only_of ? NULL : missing_find_on_host(command);
	/* All that is left to do is to print what the run says. */
	if (connection < 0 || credentials_drop(CREDENTIALS_NOBODY, &err) < 0)
		return say_error(&err);
	sigset_t resized;
	sigemptyset(&resized);
	sigaddset(&resized, SIGWINCH);
	sigprocmask(SIG_BLOCK, &resized, NULL);
	struct pollfd sources[] = {{connection, POLLIN},
	                           {signalfd(-1, &resized, SFD_CLOEXEC), POLLIN}};
	for (struct message message = {0};
	     poll(sources, COUNT_OF(sources), -1) >= 0 || errno == EINTR;) {
		if (sources[1].revents && read(sources[1].fd, &(struct signalfd_siginfo){0},
		                               sizeof(struct signalfd_siginfo)) > 0)
			message_post(connection, CONTROL_RESIZE, 0, "");
		if (!sources[0].revents)
			continue;
		if (message_receive(connection, &message, NULL, 0) <= 0)
			break;
		int status = (int)message.number[0];
		if (message.type == CONTROL_EXITED) {
			clock_sleep_ms(message.number[EXITED_OTHERS_REMAIN] ? LAST_OUTPUT_MS : 0);
			return child_exit_code(status);
		}
		AUTO_FREE char *why = message.type == CONTROL_EXEC_FAILED
		                              ? missing_explain(command, on_host, message.number[1],
		                                                status, message.text)
		                              : mem_strdup(message.text);
		AUTO_FREE char *text = advice_for_run(why, exec_options);
		say("%s", text);
		if (message.type == MESSAGE_FAILED)
			return EXIT_REFUSED;
	}
	say("the run has ended");
	return EXIT_SIGNAL_BASE + SIGKILL;
}

static int set_paused(const char *id, bool paused)
{
	struct error err;
	struct message request = {CONTROL_PAUSE, {paused}};
	AUTO_FREE char *who = caller_describe(paused ? "pause" : "resume");
	snprintf(request.text, sizeof request.text, "%s", who);
	struct control_target target;
	return control_find(id, 0, &target, &err) < 0 ||
	                       control_ask(target, &request, -1, NULL, &err) < 0
	               ? say_error(&err)
	               : 0;
}

static int perform_pause(const struct arguments *arguments)
{
	return set_paused(arguments->operands.items[0], true);
}

static int perform_resume(const struct arguments *arguments)
{
	return set_paused(arguments->operands.items[0], false);
}

const struct command command_exec = {
	.name = "exec",
	.usage = "[OPTIONS] ID [--] COMMAND...",
	.summary = "Run one more command in a running sandbox",
	.options = exec_options,
	.perform = perform_exec,
	.min_operands = 2,
	.max_operands = SIZE_MAX,
	.command_at = 2,
	.for_submitters = true,
};

const struct command command_pause = {
	.name = "pause",
	.usage = "ID",
	.summary = "Freeze a run, and stop its clock",
	.options = no_options,
	.perform = perform_pause,
	.min_operands = 1,
	.max_operands = 1,
};

const struct command command_resume = {
	.name = "resume",
	.usage = "ID",
	.summary = "Continue a paused run",
	.options = no_options,
	.perform = perform_resume,
	.min_operands = 1,
	.max_operands = 1,
};

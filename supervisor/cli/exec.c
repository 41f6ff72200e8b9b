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
#include "supervisor/record/result.h"
#include "supervisor/run/redaction.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* For the last output of a command that has left processes behind. */
enum { LAST_OUTPUT_MS = 100 };

static const struct option exec_options[] = {
	{"tty", 't', NULL, "Give the command a terminal of its own"},
	{"interactive", 'i', NULL, "No effect: standard input is always passed on"},
	{"redact", 0, "all|declared|none", "Which secrets are hidden on standard output",
         "redact_stdout"},
	{"raw", 0, NULL, "Do not filter standard output and error"},
	{0},
};
static const struct option no_options[] = {{0}};

static int send_request(const struct arguments *arguments, struct error *err)
{
	const struct list *words = &arguments->operands;
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	TRY(run_options_apply(arguments, settings, err));
	int slot = control_find(words->items[0], err);
	TRY(slot);
	AUTO_BUFFER struct buffer command = {0};
	for (size_t i = 1; i < words->count; i++)
		buffer_add(&command, words->items[i], strlen(words->items[i]) + 1);
	AUTO_CLOSE int file = fd_from_memory(command.data, command.length);
	if (file < 0)
		return error_system(err, "cannot pass the command on");
	AUTO_CLOSE int connection = control_connect((unsigned)slot, err);
	TRY(connection);
	struct message message = {CONTROL_EXEC,
	                          {[EXEC_TERMINAL] = options_get(arguments, "tty") != NULL,
	                           [EXEC_RAW] = options_get(arguments, "raw") != NULL,
	                           [EXEC_IS_DATA] = redaction_is_data(STDOUT_FILENO)}};
	snprintf(message.text, sizeof message.text, "%s", json_text(settings, "redact_stdout", ""));
	const int fds[] = {file, STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		message_send(connection, &message, fds[i]);
	return fd_take(&connection);
}

static int perform_exec(const struct arguments *arguments)
{
	struct error err;
	AUTO_CLOSE int connection = send_request(arguments, &err);
	const char *command = arguments->operands.items[1];
	AUTO_FREE char *on_host = missing_find_on_host(command);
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
			clock_sleep_ms(message.number[1] ? LAST_OUTPUT_MS : 0);
			return WIFEXITED(status) ? WEXITSTATUS(status)
			                         : EXIT_SIGNAL_BASE + WTERMSIG(status);
		}
		AUTO_FREE char *why =
			message.type == CONTROL_EXEC_FAILED
				? missing_explain(command, on_host, status, message.text)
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
	struct message request = {CONTROL_PAUSE, {paused}}, reply;
	AUTO_FREE char *who = caller_describe(paused ? "pause" : "resume");
	snprintf(request.text, sizeof request.text, "%s", who);
	int slot = control_find(id, &err);
	return slot < 0 || control_ask((unsigned)slot, &request, &reply, NULL, &err) < 0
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

/* paddock exec, pause and resume. */
#include "base/clock.h"
#include "base/fd.h"
#include "supervisor/caller.h"
#include "supervisor/cli/command.h"
#include "supervisor/record/result.h"
#include "supervisor/run/control.h"
#include "supervisor/say.h"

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
	{"raw", 0, NULL, "Do not filter standard output and error"},
	{0},
};
static const struct option no_options[] = {{0}};

static int send_request(const struct arguments *arguments, struct error *err)
{
	const struct list *words = &arguments->operands;

	int slot = control_find(words->items[0], err);
	TRY(slot);
	AUTO_JSON cJSON *request = cJSON_CreateObject();
	json_set(request, "command",
	         json_new_strings(&(struct list){words->items + 1, words->count - 1}));
	AUTO_FREE char *text = json_format(request, false);
	AUTO_CLOSE int file = fd_from_memory(text, strlen(text));
	AUTO_CLOSE int connection = control_connect((unsigned)slot, err);
	TRY(connection);
	struct message message = {
		MESSAGE_EXEC,
		{options_get(arguments, "tty") != NULL, options_get(arguments, "raw") != NULL}};
	const int fds[] = {file, STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		message_send(connection, &message, fds[i]);
	return fd_take(&connection);
}

static int perform_exec(const struct arguments *arguments)
{
	struct error err;
	AUTO_CLOSE int connection = send_request(arguments, &err);
	if (connection < 0)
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
			message_post(connection, MESSAGE_RESIZE, 0, "");
		if (!sources[0].revents)
			continue;
		if (message_receive(connection, &message, NULL, 0) <= 0)
			break;
		int status = (int)message.number[0];
		if (message.type == MESSAGE_EXITED) {
			clock_sleep_ms(message.number[1] ? LAST_OUTPUT_MS : 0);
			return WIFEXITED(status) ? WEXITSTATUS(status)
			                         : EXIT_SIGNAL_BASE + WTERMSIG(status);
		}
		say("%s", message.text);
		if (message.type == MESSAGE_FAILED)
			return EXIT_REFUSED;
	}
	say("the run has ended");
	return EXIT_SIGNAL_BASE + SIGKILL;
}

static int set_paused(const char *id, bool paused)
{
	struct error err;
	struct message request = {MESSAGE_PAUSE, {paused}}, reply;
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

const struct command command_exec = {"exec",
                                     "[-t] [--raw] ID [--] COMMAND...",
                                     "Run another command in a run's sandbox",
                                     exec_options,
                                     perform_exec,
                                     .least_operands = 2,
                                     SIZE_MAX,
                                     .command_at = 2};

const struct command command_pause = {
	"pause", "ID", "Freeze a run", no_options, perform_pause, .least_operands = 1, 1};

const struct command command_resume = {
	"resume", "ID", "Let it go on", no_options, perform_resume, .least_operands = 1, 1};

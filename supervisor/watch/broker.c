#include "supervisor/watch/broker.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/units.h"
#include "supervisor/caller/caller.h"
#include "supervisor/record/events.h"
#include "supervisor/record/parser.h"
#include "supervisor/watch/listing.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define SCREEN_SERVER \
	"command -v x11vnc >/dev/null || { echo 'The sandbox has no x11vnc.'; exit 1; }; " \
	"x11vnc -display :0 -localhost -rfbport 5900 -forever -shared -nopw -nosel -quiet " \
	"-viewonly -bg >/dev/null 2>&1 || { echo 'Its X server does not answer.'; exit 1; }"

enum { MAX_CHILDREN = 64, REPLY = MESSAGE_FAILED + 1 };

struct request {
	const struct scope *scope;
	const struct verb *verb;
	const char *id, *argument;
	int64_t number;
	/* What the reply carries. */
	int returned;
};

struct verb {
	const char *name;
	int (*serve)(struct request *request, struct error *err);
	/* For pass_on: the message to the run, the one from a job's submitter, and its flag. */
	enum control_message type, own_type;
	bool flag;
	/* It is not for the link of one run. */
	bool needs_all_runs;
};

static int pass_on(struct request *request, struct error *err)
{
	const struct verb *verb = request->verb;
	struct message message = {request->scope->only_of && verb->own_type ? verb->own_type
	                                                                    : verb->type,
	                          {[CONTROL_FLAG] = verb->flag}};
	AUTO_FREE char *who = caller_describe("watch");
	if (verb->type == CONTROL_ANSWER)
		snprintf(message.text, sizeof message.text, "%.80s %s", request->argument, who);
	else
		snprintf(message.text, sizeof message.text, "%s", who);
	struct control_target target;
	TRY(scope_find_live(request->scope, request->id, &target, err));
	if (verb->type != CONTROL_STOP)
		return control_ask(target, &message, -1, &request->returned, err);
	/* A stop has no reply. */
	AUTO_CLOSE int connection = control_open(target, err);
	TRY(connection);
	return message_send(connection, &message, -1) < 0 ? error_system(err, "cannot stop the run")
	                                                  : 0;
}

/* A file that the record lacks is no error. The reply then carries nothing. */
static int open_file(struct request *request, struct error *err)
{
	AUTO_LIST struct list readable =
		list_of(RECORD_RESULT, RECORD_RUNNING, EVENTS_FILE, LOG_FILE, LOG_TAIL_FILE,
	                RECORD_FRAMES, RECORD_FRAMES_ENCRYPTED, NULL);
	if (!list_has(&readable, request->argument))
		return error_invalid(err, "a record has no such file");
	AUTO_CLOSE int dir =
		scope_open_attempt(request->scope, request->id, (uint64_t)request->number, err);
	TRY(dir);
	request->returned = openat(dir, request->argument, O_RDONLY | O_CLOEXEC);
	return request->returned < 0 && errno != ENOENT
	               ? error_system(err, "cannot open %s", request->argument)
	               : 0;
}

/* Runs another command of Paddock's, as this console's caller would. What it prints is the reply,
 * or the error. */
static int run_command(struct request *request, const struct list *words, struct error *err)
{
	AUTO_LIST struct list line =
		list_of("paddock", request->scope->only_of ? "own" : NULL, NULL);
	list_add_all(&line, words);
	AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int said = request->returned = fd_from_memory("", 0);
	struct child command = {.pid = nothing < 0 || said < 0 ? -1 : fork()};
	if (command.pid == 0) {
		if (fd_arrange((int[]){nothing, said, said}, 3) == 0)
			execv("/proc/self/exe", line.items);
		_exit(EXIT_REFUSED);
	}
	if (command.pid < 0)
		return error_system(err, "cannot run `paddock %s`", words->items[0]);
	int status = child_reap(&command);
	AUTO_BUFFER struct buffer text = {0};
	lseek(said, 0, SEEK_SET);
	if (status)
		fd_read_all(said, 64 * KIB, &text);
	return status ? error_set(err, EIO, "%s", buffer_text(&text)) : 0;
}

static int start_screen_server(struct request *request, struct error *err)
{
	const char *id = request->id;
	struct control_target target;
	TRY(scope_find_live(request->scope, id, &target, err));
	/* By now, a later run may have the id. */
	AUTO_CLOSE int connection = control_open(target, err);
	TRY(connection);
	fd_close(&connection);
	AUTO_LIST struct list words = list_of("exec", id, "sh", "-c", SCREEN_SERVER, NULL);
	return run_command(request, &words, err);
}

static int kill_all(struct request *request, struct error *err)
{
	AUTO_LIST struct list words = list_of("kill", "--all", NULL);
	return run_command(request, &words, err);
}

static int list_live(struct request *request, struct error *err)
{
	return request->returned = listing_live(request->scope->only_of, err);
}

static int list_recent(struct request *request, struct error *err)
{
	return request->returned = listing_recent(request->scope->only_of, request->number, err);
}

static const struct verb verbs[] = {
	{"file", open_file},
	{"status", pass_on, .type = CONTROL_STATUS},
	{"frame", pass_on, .type = CONTROL_FRAME},
	{"socket", pass_on, .type = CONTROL_SOCKET},
	{"screen", start_screen_server},
	{"stop", pass_on, .type = CONTROL_STOP},
	{"approve", pass_on, .type = CONTROL_ANSWER, .own_type = CONTROL_ANSWER_OWN, .flag = true},
	{"deny", pass_on, .type = CONTROL_ANSWER, .own_type = CONTROL_ANSWER_OWN},
	{"take", pass_on, .type = CONTROL_TAKE_OVER, .own_type = CONTROL_TAKE_OVER_OWN},
	{"live", list_live, .needs_all_runs = true},
	{"recent", list_recent, .needs_all_runs = true},
	{"kill", kill_all, .needs_all_runs = true},
};

static const char *next_word(char **text)
{
	const char *word = strsep(text, " ");
	return word ? word : "";
}

static int serve(struct request *request, char *text, struct error *err)
{
	const char *name = next_word(&text);
	request->id = next_word(&text);
	request->argument = next_word(&text);
	for (request->verb = verbs; request->verb < verbs + COUNT_OF(verbs); request->verb++) {
		if (strcmp(name, request->verb->name) != 0)
			continue;
		if (request->verb->needs_all_runs && request->scope->id)
			return error_set(err, EPERM, "this link is for the run %s alone",
			                 request->scope->id);
		return request->verb->serve(request, err);
	}
	return error_invalid(err, "the console does not know that request");
}

static _Noreturn void serve_in_child(const struct scope *scope, struct message *message, int reply)
{
	struct error err;
	struct request request = {.scope = scope, .number = message->number[0], .returned = -1};
	if (serve(&request, message->text, &err) < 0)
		message_post(reply, MESSAGE_FAILED, err.code, err.text);
	else
		message_send(reply, &(struct message){REPLY}, request.returned);
	parser_stop();
	_exit(0);
}

/* A signal that the caller ignores, as under nohup, stays ignored. */
static int open_signals(struct error *err)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
	sigset_t ending;
	sigemptyset(&ending);
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		struct sigaction action;
		if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&ending, numbers[i]);
	}
	sigprocmask(SIG_BLOCK, &ending, NULL);
	int fd = signalfd(-1, &ending, SFD_CLOEXEC);
	return fd < 0 ? error_system(err, "cannot watch for signals") : fd;
}

/* A child that is still at work when the console ends goes on, so that a stop is completed. */
int broker_serve(const struct scope *scope, int requests, struct error *err)
{
	AUTO_CLOSE int signals = open_signals(err);
	TRY(signals);
	struct pollfd sources[] = {{signals, POLLIN}, {requests, POLLIN}};
	for (int children = 0;;) {
		struct message message;
		AUTO_CLOSE int reply = -1;
		if (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) < 0)
			return error_system(err, "cannot wait for the console's server");
		if (sources[0].revents)
			return 1;
		if (message_receive(requests, &message, &reply, 0) <= 0)
			return 0;
		if (message.type == MESSAGE_FAILED)
			return error_set(err, EIO, "%s", message.text);
		/* The server is in a group of its own, so this wait leaves it alone. */
		while (children && waitpid(0, NULL, children < MAX_CHILDREN ? WNOHANG : 0) > 0)
			children--;
		pid_t pid = fork();
		if (pid == 0)
			serve_in_child(scope, &message, reply);
		children += pid > 0;
	}
}

/* The request "exec". The command's streams are pipes, whose other ends its recorder gets. */
#include "base/child.h"
#include "base/fd.h"
#include "connector/front.h"
#include "connector/requests.h"
#include "protocol/control.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_TIMEOUT_S 1e9

struct command {
	struct call *call;
	int connection;
	int ours[3], theirs[3];
	/* The client's last "data", as far as the command has not taken it. */
	struct wire_message input;
	char *chunk;
};

static void close_all(int fds[3])
{
	for (int i = 0; i < 3; i++)
		fd_close(&fds[i]);
}

static void free_command(struct command *command)
{
	close_all(command->ours);
	close_all(command->theirs);
	wire_message_free(&command->input);
	mem_release(&command->chunk);
}

static int check_request(const cJSON *request, struct error *err)
{
	const cJSON *words = json_get(request, "command"), *timeout = json_get(request, "timeout");
	const char *redact = json_text(request, "redact", "all");
	AUTO_LIST struct list texts = json_strings(request, "command");
	if (!cJSON_IsArray(words) || !texts.count || texts.count != json_length(words))
		return error_invalid(err, "\"command\" must be a list of strings");
	JSON_EACH (variable, json_get(request, "env"))
		if (!cJSON_IsString(variable) || !variable->string || !*variable->string ||
		    strchr(variable->string, '='))
			return error_invalid(
				err,
				"\"env\" must be an object from names without \"=\" to strings");
	if (timeout && !(cJSON_IsNumber(timeout) && timeout->valuedouble >= 0.001 &&
	                 timeout->valuedouble <= MAX_TIMEOUT_S))
		return error_invalid(err, "\"timeout\" must be a number of seconds, 0.001 or more");
	if (strcmp(redact, "all") != 0 && strcmp(redact, "declared") != 0 &&
	    strcmp(redact, "none") != 0)
		return error_invalid(err, "\"redact\" must be all, declared or none");
	if (json_flag(request, "detach") && json_flag(request, "stdin"))
		return error_invalid(err, "a detached command has no standard input");
	return 0;
}

static int write_command(const cJSON *request)
{
	AUTO_LIST struct list texts = list_of(json_text(request, "workdir", ""), NULL);
	AUTO_BUFFER struct buffer joined = {0};
	JSON_EACH (variable, json_get(request, "env"))
		list_format(&texts, "%s=%s", variable->string, variable->valuestring);
	JSON_EACH (word, json_get(request, "command"))
		list_add(&texts, word->valuestring);
	EACH (text, texts)
		buffer_add(&joined, *text, strlen(*text) + 1);
	return fd_from_memory(joined.data, joined.length);
}

static int make_pipes(struct command *command, const cJSON *request, struct error *err)
{
	for (int i = json_flag(request, "stdin") ? 0 : 1; i < 3 && !json_flag(request, "detach");
	     i++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) < 0)
			return error_system(err, "cannot make a pipe");
		command->ours[i] = ends[i == STDIN_FILENO];
		command->theirs[i] = ends[i != STDIN_FILENO];
		if (fcntl(command->ours[i], F_SETFL, O_NONBLOCK) < 0)
			return error_system(err, "cannot make a pipe");
	}
	return 0;
}

static int start(struct command *command, const cJSON *request, struct error *err)
{
	TRY(check_request(request, err));
	TRY(make_pipes(command, request, err));
	AUTO_CLOSE int file = write_command(request);
	if (file < 0)
		return error_system(err, "cannot pass the command on");
	struct message message = {
		CONTROL_EXEC,
		{[EXEC_RAW] = json_flag(request, "raw"),
	         [EXEC_IS_DATA] = !json_flag(request, "detach"),
	         [EXEC_ERRORS_ARE_DATA] = !json_flag(request, "detach"),
	         [EXEC_DETACHED] = json_flag(request, "detach"),
	         [EXEC_TIMEOUT_MS] = (int64_t)(json_number(request, "timeout") * 1000 + 0.5),
	         [EXEC_VARIABLE_COUNT] = (int64_t)json_length(json_get(request, "env"))}};
	snprintf(message.text, sizeof message.text, "%s", json_text(request, "redact", ""));
	const int fds[] = {file, command->theirs[0], command->theirs[1], command->theirs[2]};
	TRY(command->connection = front_open(command->call, &message, fds, COUNT_OF(fds), err));
	close_all(command->theirs);
	return 0;
}

/* Returns whether there was anything to pass on. */
static int pass_output(struct command *command, int stream, struct error *err)
{
	if (command->ours[stream] < 0)
		return 0;
	ssize_t size = read(command->ours[stream], command->chunk, WIRE_MAX_SIZE);
	if (size < 0)
		return errno == EAGAIN ? 0 : error_system(err, "cannot read the command's output");
	if (!size) {
		fd_close(&command->ours[stream]);
		return 0;
	}
	cJSON *head = wire_new_head("data");
	json_set_text(head, "stream", stream == STDOUT_FILENO ? "stdout" : "stderr");
	TRY(call_send(command->call, head, command->chunk, (size_t)size, err));
	return 1;
}

/* What a command does not read is dropped, as in a shell's pipeline. */
static int write_input(struct command *command, struct error *err)
{
	struct buffer *bytes = &command->input.bytes;
	ssize_t size = command->ours[0] < 0
	                       ? (ssize_t)bytes->length
	                       : write(command->ours[0], buffer_text(bytes), bytes->length);
	if (size < 0 && errno == EPIPE)
		fd_close(&command->ours[0]);
	else if (size < 0 && errno != EAGAIN)
		return error_system(err, "cannot write the command's input");
	buffer_consume(bytes, size > 0 ? (size_t)size : 0);
	if (bytes->length && command->ours[0] >= 0)
		return 0;
	wire_message_free(&command->input);
	call_acknowledge(command->call);
	return 0;
}

static int take_input(struct command *command, struct error *err)
{
	struct wire_message *input = &command->input;
	if (!input->head && call_take(command->call, false, input, err) != 1)
		return 0;
	if (wire_is(input, "data"))
		return write_input(command, err);
	if (wire_is(input, "end"))
		fd_close(&command->ours[0]);
	wire_message_free(input);
	return 0;
}

/* The recorder has written all of the output before the front reports the end. */
static int finish(struct command *command, const struct message *exited, cJSON *done,
                  struct error *err)
{
	int64_t killer = exited->number[EXITED_KILLER];
	for (int stream = STDOUT_FILENO, passed; stream <= STDERR_FILENO; stream += !passed)
		TRY(passed = pass_output(command, stream, err));
	if (killer == KILLER_END_OF_RUN)
		return error_set(err, ESRCH, "the run has ended, and the command with it");
	json_set_count(done, "exit_code",
	               (uint64_t)child_exit_code((int)exited->number[EXITED_STATUS]));
	json_set_flag(done, "timed_out", killer == KILLER_TIMEOUT);
	json_set_flag(done, "out_of_memory", killer == KILLER_MEMORY);
	return 0;
}

static int pass_notice(struct command *command, const struct message *message, struct error *err)
{
	AUTO_FREE char *failure = mem_format("cannot run %s inside the sandbox: %s", message->text,
	                                     strerrordesc_np((int)message->number[0]));
	return call_send_notice(
		command->call, message->type == CONTROL_EXEC_FAILED ? failure : message->text, err);
}

int serve_exec(struct call *call, const cJSON *request, cJSON *done, struct error *err)
{
	AUTO(free_command)
	struct command command = {.call = call,
	                          .ours = {-1, -1, -1},
	                          .theirs = {-1, -1, -1},
	                          .chunk = mem_alloc_aligned(WIRE_MAX_SIZE)};
	TRY(start(&command, request, err));
	call_start_idle_reports(call);
	for (struct message message;;) {
		struct pollfd sources[] = {command.input.head
		                                   ? (struct pollfd){command.ours[0], POLLOUT}
		                                   : (struct pollfd){call_wakeup(call), POLLIN},
		                           {command.ours[1], POLLIN},
		                           {command.ours[2], POLLIN},
		                           {command.connection, POLLIN}};
		if (poll(sources, COUNT_OF(sources), -1) < 0)
			return error_system(err, "cannot wait for the command");
		if (sources[0].revents)
			TRY(take_input(&command, err));
		for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
			if (sources[stream].revents)
				TRY(pass_output(&command, stream, err));
		if (!sources[3].revents)
			continue;
		TRY(front_receive(command.connection, &message, NULL, err));
		if (message.type == CONTROL_EXITED)
			return finish(&command, &message, done, err);
		TRY(pass_notice(&command, &message, err));
	}
}

#include "vm/guest/commands.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "helpers/recorder/arguments.h"
#include "protocol/init.h"
#include "vm/guest/network.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* After the sandbox's end: how long its exit waits for the network and the other commands, and
 * after a stop, for anything at all. */
enum { DRAIN_MS = 10000, STOPPED_DRAIN_MS = 500, LOOK_MS = 5 };

static void tell(struct commands *commands, const struct command *command, enum guest_frame kind,
                 int64_t value, const char *text)
{
	mux_send(commands->mux, (struct mux_frame){.kind = kind,
	                                           .id = command->number,
	                                           .value = (uint32_t)value,
	                                           .size = (uint32_t)strlen(text),
	                                           .body = text});
}

static struct command *find(struct commands *commands, uint32_t number)
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++)
		if (commands->items[i].is_used && commands->items[i].number == number)
			return &commands->items[i];
	return NULL;
}

static void report_usage(struct commands *commands)
{
	struct sandbox *sandbox = commands->sandbox;
	for (size_t i = 1; i < COUNT_OF(commands->items); i++) {
		const struct command *command = &commands->items[i];
		bool has = command->is_used &&
		           sandbox->ops->ran_out_of_memory(sandbox, command->number);
		commands->usage.found.out_of_memory[i] = has ? command->number : 0;
	}
	usage_report(&commands->usage, sandbox, commands->mux);
}

/* A terminal or a socket is one stream: the second. */
static int open_streams(struct commands *commands, const struct command *command,
                        const struct guest_command *wanted, struct error *err)
{
	int ends[] = {-1, -1, -1};
	int result =
		commands->sandbox->ops->open_streams(commands->sandbox, wanted->streams, ends, err);
	if (wanted->streams == STREAMS_TERMINAL)
		fd_close(&ends[STDIN_FILENO]);
	if (wanted->has_modes)
		tcsetattr(ends[STDOUT_FILENO], TCSANOW, &wanted->modes);
	if (wanted->size.ws_col)
		ioctl(ends[STDOUT_FILENO], TIOCSWINSZ, &wanted->size);
	for (uint32_t i = 0; i < COUNT_OF(ends); i++)
		mux_attach(commands->mux, command->first_stream + i, ends[i]);
	return result;
}

static int launch(struct commands *commands, struct command *command,
                  const struct guest_command *wanted, struct error *err)
{
	struct sandbox *sandbox = commands->sandbox;
	struct sandbox_command given = {.words = &wanted->words,
	                                .input = wanted->input,
	                                .number = command->number,
	                                .workdir = wanted->workdir,
	                                .variables = &wanted->variables,
	                                .is_first_victim = wanted->is_first_victim,
	                                .reports_programs = wanted->reports_programs,
	                                .reports_denials = wanted->reports_denials};
	TRY(open_streams(commands, command, wanted, err));
	return command->number ? sandbox->ops->exec(sandbox, &given, &command->child, err)
	                       : sandbox->ops->start(sandbox, &given, &command->child, NULL, err);
}

static void note_end(struct commands *commands, struct command *command)
{
	child_close(&command->child);
	if (!command->number) {
		commands->sandbox->ops->wait(commands->sandbox);
		sync();
		commands->ended_ms = clock_monotonic_ms();
	}
	mux_flush(commands->mux, command->first_stream + STDOUT_FILENO);
	mux_flush(commands->mux, command->first_stream + STDERR_FILENO);
}

/* paddock-vm has the same bound on the number of commands. */
void commands_start(struct commands *commands, const struct mux_frame *frame,
                    const struct guest_command *wanted)
{
	struct error err;
	struct command *command = commands->items;
	while (command->is_used)
		command++;
	*command = (struct command){.is_used = true,
	                            .number = frame->id,
	                            .first_stream = frame->value,
	                            .terminal = wanted->terminal,
	                            .child = CHILD_NONE,
	                            .status = -1,
	                            .listener = -1};
	if (launch(commands, command, wanted, &err) == 0)
		return;
	tell(commands, command, GUEST_FAILED, err.code, err.text);
	note_end(commands, command);
}

static void hear_channel(struct commands *commands, struct command *command)
{
	static const enum guest_frame kinds[] = {[MESSAGE_FAILED] = GUEST_FAILED,
	                                         [INIT_BUILT] = GUEST_BUILT,
	                                         [INIT_EXEC_FAILED] = GUEST_EXEC_FAILED,
	                                         [INIT_NO_ROUTE] = GUEST_NO_ROUTE};
	struct message message;
	int carried = -1;
	int got = message_receive(command->child.channel, &message, &carried, MSG_DONTWAIT);
	if (got == -EAGAIN)
		return;
	if (got <= 0) {
		note_end(commands, command);
	} else if (message.type == INIT_STARTING) {
		command->listener = carried;
		tell(commands, command, GUEST_STARTING, carried >= 0, "");
	} else if (message.type == INIT_EXITED) {
		command->status = (int)message.number[INIT_VALUE];
	} else if ((size_t)message.type < COUNT_OF(kinds)) {
		tell(commands, command, kinds[message.type], message.number[INIT_VALUE],
		     message.text);
	}
}

/* The host may ask whether memory has run out as soon as it hears that no process is left. */
static void end_calls(struct commands *commands, struct command *command)
{
	fd_close(&command->listener);
	report_usage(commands);
	tell(commands, command, GUEST_CALLS_END, 0, "");
}

static void pass_call(struct commands *commands, struct command *command)
{
	struct seccomp_notif call = {0};
	if (ioctl(command->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	AUTO_BUFFER struct buffer encoded = arguments_encode(&call);
	command->awaits_answer = true;
	command->call_id = call.id;
	mux_send(commands->mux, (struct mux_frame){.kind = GUEST_CALL,
	                                           .id = command->number,
	                                           .size = (uint32_t)encoded.length,
	                                           .body = encoded.data});
}

static void answer_call(struct command *command, int error)
{
	struct seccomp_notif_resp answer = {
		.id = command->call_id,
		.error = -error,
		.flags = error ? 0U : (unsigned)SECCOMP_USER_NOTIF_FLAG_CONTINUE};
	command->awaits_answer = false;
	ioctl(command->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

static int end_command(struct commands *commands, struct command *command, struct error *err)
{
	child_close(&command->child);
	fd_close(&command->listener);
	command->is_used = false;
	return commands->sandbox->ops->end_command(commands->sandbox, command->number, err);
}

static void resize(const struct commands *commands, const struct mux_frame *frame)
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++) {
		const struct command *command = &commands->items[i];
		if (command->is_used && command->terminal == frame->id)
			ioctl(mux_descriptor(commands->mux, command->first_stream + STDOUT_FILENO),
			      TIOCSWINSZ, frame->body);
	}
}

int commands_take_frame(struct commands *commands, const struct mux_frame *frame, struct error *err)
{
	struct command *command = find(commands, frame->id);
	int first_channel = commands->items[0].child.channel;
	if (frame->kind == GUEST_GO) {
		message_post(first_channel, INIT_GO, 0, "");
	} else if (frame->kind == GUEST_CLOSE) {
		message_post(first_channel, INIT_CLOSE, frame->value, "");
	} else if (frame->kind == GUEST_SIGNAL) {
		commands->is_stopping |= frame->value != SIGUSR1 && frame->value != SIGUSR2;
		commands->sandbox->ops->signal(commands->sandbox, (int)frame->value);
	} else if (frame->kind == GUEST_RESIZE) {
		resize(commands, frame);
	} else if (frame->kind == GUEST_ANSWER && command) {
		answer_call(command, (int)frame->value);
	} else if (frame->kind == GUEST_END_COMMAND && command) {
		return end_command(commands, command, err);
	}
	return 0;
}

static bool has_delivered(const struct commands *commands, const struct command *command)
{
	return mux_is_flushed(commands->mux, command->first_stream + STDOUT_FILENO) &&
	       mux_is_flushed(commands->mux, command->first_stream + STDERR_FILENO);
}

static bool is_network_busy(const struct commands *commands)
{
	return !mux_is_idle(commands->mux) || (commands->is_gated && network_is_busy());
}

static bool may_end_machine(const struct commands *commands)
{
	uint64_t waited = clock_monotonic_ms() - commands->ended_ms;
	if (commands->is_stopping && waited >= STOPPED_DRAIN_MS)
		return true;
	if (!has_delivered(commands, &commands->items[0]))
		return false;
	if (waited >= DRAIN_MS)
		return true;
	for (size_t i = 1; i < COUNT_OF(commands->items); i++)
		if (commands->items[i].is_used && !commands->items[i].has_told_end)
			return false;
	return commands->is_stopping || !is_network_busy(commands);
}

static void tell_end_if_due(struct commands *commands, struct command *command)
{
	if (!command->is_used || command->child.channel >= 0 || command->has_told_end ||
	    !(command->number ? has_delivered(commands, command) : may_end_machine(commands)))
		return;
	if (!command->number && !commands->is_stopping)
		commands->usage.found.has_unsent_traffic = is_network_busy(commands);
	if (command->listener >= 0 && fd_wait(command->listener, 0, 0) == 0)
		end_calls(commands, command);
	else
		report_usage(commands);
	if (command->status >= 0)
		tell(commands, command, GUEST_EXITED, command->status, "");
	tell(commands, command, GUEST_ENDED, 0, "");
	command->has_told_end = true;
}

int commands_watch(struct commands *commands, struct pollfd sources[COMMANDS_SOURCES])
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++) {
		const struct command *command = &commands->items[i];
		sources[2 * i] =
			(struct pollfd){command->is_used ? command->child.channel : -1, POLLIN};
		sources[2 * i + 1] = (struct pollfd){command->is_used ? command->listener : -1,
		                                     command->awaits_answer ? 0 : POLLIN};
	}
	if (!commands->sandbox)
		return -1;
	int timeout_ms = usage_tick(&commands->usage);
	if (!timeout_ms)
		report_usage(commands);
	return commands->ended_ms ? MIN(timeout_ms, LOOK_MS) : timeout_ms;
}

/* A frame may have ended a command, or begun another in its place, since `sources` was filled. */
void commands_serve(struct commands *commands, const struct pollfd sources[COMMANDS_SOURCES])
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++) {
		struct command *command = &commands->items[i];
		int calls =
			command->is_used && command->listener >= 0 ? sources[2 * i + 1].revents : 0;
		if (calls & POLLIN)
			pass_call(commands, command);
		else if (calls)
			end_calls(commands, command);
		if (command->is_used && command->child.channel >= 0 && sources[2 * i].revents)
			hear_channel(commands, command);
	}
	for (size_t i = COUNT_OF(commands->items); i-- > 0;)
		tell_end_if_due(commands, &commands->items[i]);
}

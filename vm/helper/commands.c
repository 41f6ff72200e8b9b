#include "vm/helper/commands.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/text.h"
#include "protocol/init.h"

#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define BIT(kind) (1U << (kind))
#define OVER (BIT(GUEST_EXITED) | BIT(GUEST_ENDED))

enum { MAX_ERRNO = 4095, MAX_TEXT_SIZE = 1024 };

static const struct rule {
	/* What the front is sent. */
	int type;
	/* The frames that must not have come before it, besides itself. */
	uint32_t not_after;
	bool is_only_for_first, has_text;
} rules[GUEST_FRAMES] = {
	[GUEST_BUILT] = {INIT_BUILT, OVER | BIT(GUEST_STARTING), .is_only_for_first = true},
	[GUEST_STARTING] = {INIT_STARTING, OVER},
	[GUEST_EXEC_FAILED] = {INIT_EXEC_FAILED, OVER, .has_text = true},
	[GUEST_NO_ROUTE] = {INIT_NO_ROUTE, OVER, .is_only_for_first = true},
	[GUEST_EXITED] = {INIT_EXITED, OVER},
	[GUEST_FAILED] = {MESSAGE_FAILED, OVER, .has_text = true},
};

static struct command *find(struct commands *commands, uint32_t number)
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++)
		if (commands->items[i].is_used && commands->items[i].number == number)
			return &commands->items[i];
	return NULL;
}

int commands_add(struct commands *commands, uint32_t number, int channel, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++)
		if (!commands->items[i].is_used) {
			commands->items[i] = (struct command){
				.is_used = true, .number = number, .channel = channel, .calls = -1};
			return 0;
		}
	fd_close(&channel);
	return error_set(err, EBUSY, "the virtual machine has too many commands");
}

void commands_remove(struct commands *commands, uint32_t number)
{
	struct command *command = find(commands, number);
	if (!command)
		return;
	fd_close(&command->channel);
	fd_close(&command->calls);
	command->is_used = false;
}

static int refuse(const struct mux_frame *frame, struct error *err)
{
	return error_set(err, EPROTO, "frame %u is malformed, or out of turn", frame->kind);
}

static bool has_valid_value(const struct mux_frame *frame)
{
	int status = (int)frame->value;
	if (frame->kind != GUEST_EXITED)
		return frame->value <= MAX_ERRNO;
	return frame->value <= UINT16_MAX &&
	       (WIFEXITED(status) || (WIFSIGNALED(status) && WTERMSIG(status) < NSIG));
}

/* For GUEST_STARTING, the value says whether the command's calls will be reported. */
static int pass_message(struct command *command, const struct mux_frame *frame, struct error *err)
{
	const struct rule *rule = &rules[frame->kind];
	if (command->seen & (rule->not_after | BIT(frame->kind)) ||
	    (rule->is_only_for_first && command->number) || !has_valid_value(frame) ||
	    (frame->size && !rule->has_text))
		return refuse(frame, err);
	command->seen |= BIT(frame->kind);
	struct message message = {
		rule->type, {[INIT_VALUE] = frame->value, [INIT_SENT_US] = clock_monotonic_us()}};
	AUTO_FREE char *raw = mem_strndup(frame->body, MIN(frame->size, MAX_TEXT_SIZE));
	/* The front takes a path as the payload's text, and a failure as Paddock's own. */
	AUTO_FREE char *text = frame->kind == GUEST_FAILED ? text_escape(raw) : mem_strdup(raw);
	snprintf(message.text, sizeof message.text, "%s", text);
	int calls[] = {-1, -1};
	if (frame->kind == GUEST_STARTING && frame->value) {
		TRY(message_pair(calls, err));
		command->calls = calls[0];
	}
	/* This fails only if the front no longer cares for the command. */
	message_send(command->channel, &message, calls[1]);
	fd_close(&calls[1]);
	return 0;
}

/* With no recorder, a call is refused, as the kernel does when a listener is gone. */
static void answer(struct commands *commands, struct command *command, int32_t error)
{
	if (command->awaits_answer)
		mux_send(commands->mux, (struct mux_frame){.kind = GUEST_ANSWER,
		                                           .id = command->number,
		                                           .value = (uint32_t)error});
	command->awaits_answer = false;
}

static int pass_call(struct commands *commands, struct command *command,
                     const struct mux_frame *frame, struct error *err)
{
	if (command->awaits_answer || !frame->size)
		return refuse(frame, err);
	command->awaits_answer = true;
	if (send(command->calls, frame->body, frame->size, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		answer(commands, command, ENOSYS);
	return 0;
}

void commands_take_answer(struct commands *commands, struct command *command)
{
	int32_t error;
	if (recv(command->calls, &error, sizeof error, MSG_DONTWAIT) != sizeof error) {
		error = ENOSYS;
		fd_close(&command->calls);
	}
	answer(commands, command, error);
}

static int keep_usage(const struct commands *commands, const struct mux_frame *frame,
                      struct error *err)
{
	if (frame->size != sizeof(struct guest_usage))
		return refuse(frame, err);
	return pwrite(commands->usage, frame->body, frame->size, 0) < 0
	               ? error_system(err, "cannot keep the usage")
	               : 0;
}

int commands_take_frame(void *owner, const struct mux_frame *frame, struct error *err)
{
	struct commands *commands = owner;
	if (frame->kind < GUEST_BUILT || frame->kind >= GUEST_FRAMES)
		return refuse(frame, err);
	if (frame->kind == GUEST_USAGE)
		return keep_usage(commands, frame, err);
	/* Its frames may still be under way when the front has ended a command. */
	struct command *command = find(commands, frame->id);
	if (!command)
		return 0;
	if (frame->kind == GUEST_CALL)
		return pass_call(commands, command, frame, err);
	if (frame->kind == GUEST_CALLS_END) {
		fd_close(&command->calls);
	} else if (frame->kind == GUEST_ENDED) {
		command->seen |= BIT(GUEST_ENDED);
		fd_close(&command->channel);
	} else {
		return pass_message(command, frame, err);
	}
	return 0;
}

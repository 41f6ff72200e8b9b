/* Checks what a guest says of its commands, and turns it into the messages of protocol/init.h.
 *
 * Each message may come once for a command, and only in its turn. Its number must be in range,
 * and its text is cut short. So no guest can fill a channel, or make the front see anything that a
 * container's init could not have sent. */
#pragma once

#include "protocol/guest.h"
#include "vm/mux/mux.h"

struct command {
	bool is_used;
	uint32_t number;
	/* Where its messages go, or -1 once it has ended. */
	int channel;
	/* The socket on which the recorder answers its system calls, or -1. */
	int calls;
	bool awaits_answer;
	/* A bit for each enum guest_frame that has come. */
	uint32_t seen;
};

/* The first item is the sandbox's own command. The caller sets `mux` and `usage`. */
struct commands {
	struct mux *mux;
	/* The file for the guest's usage. */
	int usage;
	struct command items[GUEST_MAX_COMMANDS];
};

/* Takes over `channel`. */
int commands_add(struct commands *commands, uint32_t number, int channel, struct error *err);
void commands_remove(struct commands *commands, uint32_t number);

/* A mux_handler, whose owner is the struct commands. */
int commands_take_frame(void *owner, const struct mux_frame *frame, struct error *err);

/* Passes on the recorder's answer, which waits on the command's `calls`. */
void commands_take_answer(struct commands *commands, struct command *command);

static inline bool command_has_seen(const struct command *command, enum guest_frame kind)
{
	return command->seen >> kind & 1;
}

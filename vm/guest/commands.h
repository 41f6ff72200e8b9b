/* Runs the host's commands in the guest's container, and tells the host what becomes of them.
 *
 * A command's exit is held back until its output has reached the host, and that of the first
 * command also until the network has delivered what was sent. The host ends the machine at that
 * word, and whatever is still in it then is lost. */
#pragma once

#include "sandbox/vm/guest.h"
#include "vm/guest/usage.h"

struct command {
	bool is_used;
	uint32_t number, first_stream, terminal;
	/* Its init or joiner. The channel is -1 once that has ended. */
	struct child child;
	/* Its wait status, or -1. */
	int status;
	bool has_told_end;
	/* Its seccomp listener, or -1, and the call that waits for the host's answer. */
	int listener;
	bool awaits_answer;
	uint64_t call_id;
};

/* The first item is the sandbox's own command. */
struct commands {
	struct mux *mux;
	struct sandbox *sandbox;
	struct usage usage;
	struct command items[GUEST_MAX_COMMANDS];
	bool is_gated;
	/* The host has sent a signal that stops the run. */
	bool is_stopping;
	/* When the first command's init ended, or 0. */
	uint64_t ended_ms;
};

/* The channel and the listener of each command. */
enum { COMMANDS_SOURCES = 2 * GUEST_MAX_COMMANDS };

/* For GUEST_START and GUEST_EXEC. A failure is reported to the host. */
void commands_start(struct commands *commands, const struct mux_frame *frame,
                    const struct guest_command *wanted);

/* Takes the frames that are for a command which has been started. */
int commands_take_frame(struct commands *commands, const struct mux_frame *frame,
                        struct error *err);

/* Fills `sources`, and returns how long the wait for them may take. */
int commands_watch(struct commands *commands, struct pollfd sources[COMMANDS_SOURCES]);
void commands_serve(struct commands *commands, const struct pollfd sources[COMMANDS_SOURCES]);

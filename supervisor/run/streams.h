/* Connects a command's standard streams to a caller's. The sandbox makes the streams, and a
 * recorder carries the bytes; what is left for the front is the caller's terminal. */
#pragma once

#include "sandbox/sandbox.h"

struct streams {
	struct sandbox *sandbox;
	int caller[3];
	/* The outer ends of the command's streams, until a recorder has them. The last is -1 if
	 * standard error shares the second. */
	int ends[3];
	/* The outer end of the command's terminal, or -1. */
	int terminal;
	/* The caller's terminal is in raw mode, and `modes` has what it was before. */
	bool is_raw;
	struct termios modes;
};

#define STREAMS_NONE \
	((struct streams){.caller = {-1, -1, -1}, .ends = {-1, -1, -1}, .terminal = -1})

/* Makes the streams of the sandbox's next command, to suit `caller`. */
int streams_open(struct streams *streams, struct sandbox *sandbox, bool terminal,
                 struct error *err);

/* Closes the ends that a recorder has taken over. */
void streams_hand_over(struct streams *streams);

/* Gives the pty the size of the caller's terminal. */
void streams_resize(const struct streams *streams);

/* Also restores the caller's terminal. The caller's descriptors stay open. */
void streams_close(struct streams *streams);

/* As after 2>&1. One pipe for both then keeps the order of the payload's writes. */
bool streams_are_merged(const struct streams *streams);

/* The payload's standard streams: pipes, or a pty of the sandbox's own, and never the caller's
 * descriptors. The recorder carries bytes between the two. */
#pragma once

#include "sandbox/root.h"

#include <stdbool.h>
#include <termios.h>

struct streams {
	int payload[3];
	/* The other ends. The last is -1 if standard error shares the second. */
	int recorder[3];
	/* The pty's master, or -1. */
	int terminal;
	/* The caller's terminal is in raw mode, and `modes` has what it was before. */
	bool raw;
	struct termios modes;
	int caller[3];
};

#define STREAMS_NONE ((struct streams){{-1, -1, -1}, {-1, -1, -1}, -1, .caller = {0, 1, 2}})

int streams_open(struct streams *streams, const struct root *root, bool terminal,
                 struct error *err);

/* Closes the payload's ends. Its input ends too, if the caller's is /dev/null. */
void streams_hand_to_payload(struct streams *streams);

/* Whether the caller has input for the payload, and whether the payload has written anything. */
bool streams_have_input(const struct streams *streams);
bool streams_have_output(const struct streams *streams);

/* Closes the ends that the children have taken over. */
void streams_hand_over(struct streams *streams);

/* Gives the pty the size of the caller's terminal. */
void streams_resize(const struct streams *streams);

/* Also restores the caller's terminal. */
void streams_close(struct streams *streams);

/* A person's control of a run's screen. Meanwhile calls to APIs wait, and the clock stands still.
 *
 * One person has it at a time, by holding a descriptor. So it ends when that person's console does,
 * however that happens. */
#pragma once

#include "supervisor/run/network.h"

struct takeover {
	const struct run_context *context;
	struct network *network;
	/* The other end of the holder's descriptor, or -1; and who the holder is. */
	int holder;
	char *who;
};

/* Returns the holder's descriptor; see CONTROL_TAKE_OVER. */
int takeover_begin(struct takeover *takeover, const char *who, struct error *err);
void takeover_close(struct takeover *takeover);

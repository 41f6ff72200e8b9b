/* The payload's network namespace. No link in it reaches the host. A run with network rules has a
 * second namespace, joined to the first and to nothing else, in which every address is local and
 * the gate's listeners are. */
#pragma once

#include "netns/listeners.h"

#include <stdbool.h>

struct netns_spec {
	/* A process in the payload's namespace. */
	int pidfd;
	/* NULL for a run without rules. */
	const struct openings *openings;
	/* A browser reports that it is offline unless there is a link besides the loopback. Without
	 * rules, this adds one that leads nowhere. */
	bool looks_online;
};

/* Adds the second namespace's listeners, which keep that namespace alive. */
int netns_set_up(const struct netns_spec *spec, struct listeners *listeners, struct error *err);

/* Makes the second namespace alone, for a virtual machine. Its link is a TAP device, which `tap`
 * gets. */
int netns_make_tap(const struct openings *openings, struct listeners *listeners, int *tap,
                   struct error *err);

/* An unconnected TCP socket in the payload's namespace. */
int netns_inner_socket(int pidfd, int family, struct error *err);

/* A tunnel joins two sockets with splice(2), so their bytes never enter the gate's memory. A
 * direction holds a pipe only while its receiver is behind, and reads no more until it drains. */
#pragma once

#include "gate/io/meter.h"
#include "gate/io/socket.h"

struct tunnels {
	/* An empty pipe, or -1. */
	int spare[2];
	unsigned open;
	/* How many open tunnels have not yet seen EOF from the payload. */
	unsigned sending;
};

#define TUNNELS_NONE ((struct tunnels){.spare = {-1, -1}})

/* Starts a tunnel, which owns both sockets from then on. */
void tunnel_start(struct tunnels *tunnels, struct socket *payload, struct socket *site,
                  struct meter meter);

/* Carries two sockets' bytes to each other through pipes, so that they never enter the gate's
 * memory. A direction holds a pipe only while its reader is behind, and reads no more until then.
 */
#pragma once

#include "gate/io/meter.h"
#include "gate/io/socket.h"

struct tunnels {
	/* An empty pipe, or -1. */
	int spare[2];
	unsigned open;
	/* Of those, the ones in which the payload may have sent more. */
	unsigned sending;
};

#define TUNNELS_NONE ((struct tunnels){{-1, -1}})

/* Takes over both sockets. */
void tunnel_start(struct tunnels *tunnels, struct socket *payload, struct socket *site,
                  struct meter meter);

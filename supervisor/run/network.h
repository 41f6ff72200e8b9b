/* The run's network and its gate. The gate starts when a listener first has something for it; until
 * then a connection waits in the backlog. */
#pragma once

#include "supervisor/run/state.h"

/* Listens on the published ports, and notes them in the result. */
int network_publish(struct run *run, struct error *err);

/* Gives the payload its roots of trust. A gate that ends TLS starts here, and makes its own. */
int network_establish_trust(struct run *run, struct error *err);

/* Needs the sandbox's PID 1. */
int network_connect(struct run *run, struct error *err);

int network_watch(struct run *run, struct error *err);

void network_take_from_gate(struct run *run, const struct message *message);

/* Ends the network: at once, or after what the payload has sent has passed. loop_advance is called
 * when the gate is gone. */
void network_end(struct run *run, bool at_once);

void network_close(struct network *network);

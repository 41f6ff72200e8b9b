/* The guest's network. Its container shares it, and so sees what it would see on a host: the same
 * addresses, with a virtio card in place of the veth. */
#pragma once

#include "sandbox/spec.h"

int network_set_up(enum sandbox_network kind, struct error *err);

/* Returns a connection to a port of the loopback, by IPv4 or else IPv6. */
int network_connect(uint16_t port);

/* Whether a connection to the gate has bytes, or its end, still to deliver. */
bool network_is_busy(void);

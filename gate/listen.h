/* Serves the gate's listeners (DNS, proxy, sites, published ports), and resets any other SYN. */
#pragma once

#include "gate/gate.h"
#include "netns/layout.h"

/* Starts serving the listener that came with a GATE_LISTENER. */
void listen_add(struct gate *gate, int fd, enum listener_kind kind, uint16_t port);

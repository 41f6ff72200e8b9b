/* The gate's listeners, and where what arrives on each goes. */
#pragma once

#include "gate/gate.h"
#include "netns/layout.h"

/* Starts serving the listener that came with a GATE_LISTENER. */
void listen_add(struct gate *gate, int fd, enum listener_kind kind, uint16_t port);

/* A run's control socket. Only root can reach it, and it is not in the sandbox's root. */
#pragma once

#include "base/message.h"
#include "protocol/control.h"

/* Both return a descriptor. */
int control_listen(unsigned slot, struct error *err);
int control_connect(unsigned slot, struct error *err);

/* Accepts one connection and reads its request. Returns the connection, or -1. */
int control_accept(int listener, struct message *request, int *fd);

/* The slot of the live run `id`. */
int control_find(const char *id, struct error *err);

/* Sends a request, and waits for its reply. `fd` may be NULL. */
int control_ask(unsigned slot, const struct message *request, struct message *reply, int *fd,
                struct error *err);

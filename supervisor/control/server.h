/* Controlling a run from outside.
 *
 * This part serves the requests of protocol/control.h, which commands such as `paddock stop` send
 * to the run's socket (socket.h). signals.h and stop_triggers.h have the other ways to stop a run.
 */
#pragma once

#include "supervisor/run/network.h"

struct server;

struct server *server_new(const struct run_context *context, struct lifecycle *lifecycle,
                          struct network *network);
void server_free(struct server **server);

/* Listens on the socket of the lease `slot`. Needs root. */
int server_listen(struct server *server, unsigned slot, struct error *err);

/* Once the sandbox is gone: ends each `paddock exec`, after its output has been written. */
void server_end_sessions(struct server *server);

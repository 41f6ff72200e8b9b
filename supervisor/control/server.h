/* Controlling a run from outside.
 *
 * This part serves the requests of protocol/control.h, which commands such as `paddock stop` send
 * to the run's socket (socket.h). signals.h and stop_triggers.h have the other ways to stop a run.
 */
#pragma once

#include "supervisor/control/connections.h"
#include "supervisor/control/sessions.h"
#include "supervisor/frames/capture.h"
#include "supervisor/outputs/copies.h"
#include "supervisor/pool/standby.h"
#include "supervisor/run/limits.h"
#include "supervisor/run/network.h"

struct server;

/* The parts that a request may concern. */
struct server_parts {
	struct lifecycle *lifecycle;
	struct network *network;
	struct sessions *sessions;
	struct copies *copies;
	struct limits *limits;
	struct capture *capture;
	struct connections *connections;
	/* NULL unless the sandbox is pooled. */
	struct standby *standby;
};

struct server *server_new(const struct run_context *context, const struct server_parts *parts);
void server_free(struct server **server);

/* Listens on the socket of the lease `slot`, and to the connectors. Needs root. */
int server_listen(struct server *server, unsigned slot, struct error *err);

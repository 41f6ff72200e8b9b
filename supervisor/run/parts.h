/* Makes the parts of a run, and tells each of them about the others that it needs. */
#pragma once

#include "supervisor/browser/cdp.h"
#include "supervisor/control/server.h"
#include "supervisor/control/signals.h"
#include "supervisor/pool/standby.h"
#include "supervisor/run/startup.h"

struct run_parts {
	/* These two exist before the others, and outlast them. */
	struct signals *signals;
	struct connections *connections;

	struct lifecycle *lifecycle;
	struct console *console;
	struct sessions *sessions;
	struct copies *copies;
	struct cdp *cdp;
	struct capture *capture;
	struct startup *startup;
	struct limits *limits;
	struct network *network;
	struct server *server;
	struct stop_triggers *triggers;
	/* NULL unless the sandbox is pooled. */
	struct standby *standby;
};

/* What the parts point into. The run's context is the claim's. */
struct parts_spec {
	struct claim *claim;
	struct payload_files *files;
	struct slot *slot;
	int *service_manager;
};

/* Also opens the context's loop. */
int parts_make(struct run_parts *parts, const struct parts_spec *spec, struct error *err);
/* Frees the rest, once the server is freed. The standby stays until the claim is closed. */
void parts_free(struct run_parts *parts);

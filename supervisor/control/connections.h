/* The front's ends of its channels to connectors (protocol/connection.h). The connector that has
 * opened the sandbox is tied to it: when its channel closes, the run stops. */
#pragma once

#include "supervisor/run/context.h"

/* What holds a connector back, whatever it sends. */
struct bounds {
	/* It serves a job's submitter. */
	bool is_submitter;
	/* It serves `paddock mcp`, and cannot change the network rules. */
	bool is_for_model;
};

struct connections;

/* Takes over `request`, a socket on which a control request waits. */
typedef void connections_server(void *owner, int request, struct bounds bounds);

/* Takes over `tied`, the opener's channel, which may be -1. */
struct connections *connections_new(const struct run_context *context, int tied);
int connections_watch(struct connections *connections, connections_server *serve, void *owner,
                      struct error *err);
/* Opens the file of the events again, for reading alone. Needs root. */
int connections_open_events(struct connections *connections, int events, struct error *err);
/* The sandbox is ready. `handle` is what `paddock open` prints. */
void connections_announce(struct connections *connections, const cJSON *handle);
/* The same, for those that connect from now on. */
void connections_set_handle(struct connections *connections, const cJSON *handle);
/* Takes over `*channel` if it succeeds. */
int connections_add(struct connections *connections, int *channel, struct bounds bounds,
                    struct error *err);
/* The sandbox is closing, and goes on with that though its opener dies. */
void connections_untie(struct connections *connections);
/* Sends each connector the result, and frees the part. The loop has been closed. */
void connections_end(struct connections **connections, const cJSON *result);

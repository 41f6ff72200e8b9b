/* Connections to the browser's own DevTools port. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "relay/websocket.h"

#define DEVTOOLS_VERSION "/json/version"
#define DEVTOOLS_LIST "/json/list"

/* What the browser gives for one of those paths. */
int devtools_get(const char *path, cJSON **answer, struct error *err);
/* Opens the browser's own WebSocket, whose address is in `version`. */
int devtools_connect(const cJSON *version, struct websocket *socket, struct error *err);

/* A connection on which the relay itself sends commands, from one thread at a time. */
struct devtools {
	struct websocket socket;
	int64_t last_id;
	/* The errno with which the connection broke, unless it was just closed; or 0. */
	int failure;
	/* Gets each event that comes while a reply is awaited. May be NULL. */
	void (*on_event)(void *owner, const cJSON *event);
	void *owner;
};

/* Takes over `params`. `session` and `params` may be NULL. */
int devtools_send(struct devtools *devtools, const char *session, const char *method,
                  cJSON *params);
/* The same, and returns the reply's "result"; or NULL if the command has failed. */
cJSON *devtools_call(struct devtools *devtools, const char *session, const char *method,
                     cJSON *params);
/* Parses a message of the browser's; NULL if it is malformed, or larger than any that the relay
 * reads. */
cJSON *devtools_parse(const struct buffer *message);

/* Serves connections that carry HTTP: plain, through the proxy port, or inside TLS that the gate
 * has terminated. Every request is checked, not just the first. Its Host must be the connection's
 * target; then it goes to the API code (gate/api/apis.h), or past the site's request rules
 * (guard.h). exchange.h has the steps that forward it and bring the response back. */
#pragma once

#include "gate/gate.h"

/* Serves requests, each of which must be for `connection->target`. */
void serve_site(struct connection *connection);

/* The explicit proxy: CONNECT, and requests that name their site. True once a CONNECT has been
 * accepted; the caller then serves the connection's target. */
bool serve_proxy(struct connection *connection);

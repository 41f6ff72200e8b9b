/* Connections that carry HTTP. Each request is checked, not just the first. */
#pragma once

#include "gate/gate.h"

/* Every request must be for `connection->target`. */
void serve_site(struct connection *connection);

/* The explicit proxy: CONNECT, and requests that name their site. */
void serve_proxy(struct connection *connection);

/* The gate is Paddock's egress proxy: the payload's only way out, and the only reader of its
 * network bytes. It runs in the host's network namespace, and serves listeners that the supervisor
 * made in the run's.
 *
 * The DNS stub (stub.h) gives each allowed name an address of its own (names.h), so the address
 * that the payload dials says which site it means. Each accepted connection (listen.h) gets a task,
 * which checks that target against the rules (site.h) and connects to the real site (dial.h). TLS
 * and TCP are then spliced through unread. Plain HTTP, and TLS to a site that has request rules or
 * is an API, are checked request by request (http/, api/). The ledger (ledger.h) counts what was
 * allowed and what was denied. */
#pragma once

#include "gate/api/apis.h"
#include "gate/io/stream.h"
#include "gate/io/tunnel.h"
#include "gate/ledger.h"
#include "gate/names.h"
#include "gate/questions.h"
#include "gate/resolver.h"
#include "gate/tls/tls.h"
#include "policy/rules/ruleset.h"

/* The timeout for a client's first message, and for a site to accept a connection. */
enum { GATE_HANDSHAKE_MS = 10000 };

struct gate {
	uv_loop_t loop;
	cJSON *settings;
	/* That of a pooled sandbox has no rule and no key, and lets nothing in, until it is taken.
	 */
	bool is_closed;
	struct ruleset rules;
	struct names names;
	struct ledger ledger;
	struct resolver resolver;
	/* The look-ups that wait for the name servers, and the service names that have been
	 * passed on for their host's sake. */
	unsigned relayed_lookups;
	struct table service_names;
	int routes;
	struct tls tls;
	struct apis apis;
	struct questions questions;
	/* From an unlisted "HOST:PORT" to whether a person has approved it. */
	struct table decisions;
	/* The total size of the HTTP bodies that are held in memory. */
	size_t buffered;
	/* network.upstream_proxy (port 0 if none), and its Proxy-Authorization line. */
	struct target upstream_proxy;
	char *proxy_authorization;

	struct tasks tasks;
	struct tunnels tunnels;
	/* Connections that a task is handling; the others are tunnels. */
	unsigned handled;
	unsigned max_connections;
	uint64_t published_bytes[2];
};

/* One accepted connection, while its task lasts. */
struct connection {
	struct gate *gate;
	struct task *task;
	struct stream client;
	struct stream site;
	/* The host and port that the payload wants to reach. */
	struct target target;
	/* The enum scheme bits for which that was admitted. */
	unsigned schemes;
};

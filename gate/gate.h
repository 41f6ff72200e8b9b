/* The gate is the payload's only way out, and the only reader of its network bytes. It runs in the
 * host's network namespace, and serves listeners that the supervisor made in the run's. */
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

/* For a first message to arrive, and for a site to answer a dial. */
enum { GATE_HANDSHAKE_MS = 10000 };

struct gate {
	uv_loop_t loop;
	cJSON *settings;
	struct ruleset rules;
	struct names names;
	struct ledger ledger;
	struct resolver resolver;
	int routes;
	struct tls tls;
	struct apis apis;
	struct questions questions;
	/* From "HOST:PORT" to what a person has said of it. */
	struct table decisions;
	/* The bytes of the bodies that are held whole. */
	size_t buffered;
	/* The company's proxy, if its port is not 0, and the header line that it needs. */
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
	/* What the payload is asking for. */
	struct target target;
};

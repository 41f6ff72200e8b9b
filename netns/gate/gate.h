/* The gate is the payload's only way out, and the only reader of its network bytes. It runs in the
 * host's network namespace, and serves listeners that the supervisor made in the run's. */
#pragma once

#include "netns/gate/api/apis.h"
#include "netns/gate/io/stream.h"
#include "netns/gate/io/tunnel.h"
#include "netns/gate/ledger.h"
#include "netns/gate/names.h"
#include "netns/gate/questions.h"
#include "netns/gate/resolver.h"
#include "netns/gate/rules/ruleset.h"
#include "netns/gate/tls/tls.h"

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
	unsigned most_connections;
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

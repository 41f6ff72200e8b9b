/* The sockets that the gate serves. Each function returns a non-blocking descriptor in the current
 * network namespace. */
#pragma once

#include "base/error.h"
#include "netns/layout.h"

#include <stdint.h>

enum { LISTENERS_MAX_PORTS = 128, LISTENERS_MAX_ADDRESSES = 256 };

/* The ports that the rules name, and the IPv4 addresses that they name outright. */
struct openings {
	uint16_t ports[LISTENERS_MAX_PORTS];
	size_t port_count;
	uint32_t addresses[LISTENERS_MAX_ADDRESSES];
	size_t address_count;
};

struct listener {
	int fd;
	enum listener_kind kind;
	uint16_t port;
};

struct listeners {
	struct listener *items;
	size_t count;
};

/* Takes over `fd`, or passes on its failure. */
int listeners_add(struct listeners *listeners, int fd, enum listener_kind kind, uint16_t port);

/* Takes connections to the names' addresses and to those in `openings`, and ignores the rest. With
 * `openings` NULL, it takes those to the gate's own address. */
int listeners_open_stream(const struct openings *openings, uint16_t port, struct error *err);

int listeners_open_dns(struct error *err);

/* Gets the first packet of each connection that no listener takes. */
int listeners_open_unlisted(const struct openings *openings, struct error *err);

/* On 127.0.0.1. If `*port` is 0, stores the one that the kernel chose. */
int listeners_open_published(uint16_t *port, struct error *err);

/* A bound socket, which listens if it is a stream. A failure leaves errno set. */
int listeners_open_bound(int type, uint32_t address, uint16_t port);

/* Links, addresses and routes of the current network namespace. Addresses are IPv4, in host byte
 * order. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct nl_sock;

#define AUTO_LINKS AUTO(link_close)

enum { LINK_LOOPBACK = 1 };

/* The connection stays with the namespace that it was opened in. */
int link_open(struct nl_sock **links, struct error *err);
void link_close(struct nl_sock **links);

int link_set_up(struct nl_sock *links, int index, struct error *err);

struct link_end {
	const char *name;
	int index;
};

/* Makes a veth pair whose first end is up. The other goes into the namespace `peer_namespace`, or
 * stays here if that is negative. */
int link_add_pair(struct nl_sock *links, struct link_end end, struct link_end peer,
                  int peer_namespace, struct error *err);

/* Makes a TAP device that is up, and lasts until the descriptor in `tap` is closed. */
int link_add_tap(struct nl_sock *links, struct link_end end, int *tap, struct error *err);

int link_add_address(struct nl_sock *links, int index, uint32_t address, uint8_t prefix,
                     struct error *err);

struct link_route {
	uint32_t destination;
	uint8_t prefix;
	int index;
	/* The next hop, or 0. */
	uint32_t gateway;
	/* The table in which this machine's own addresses are, and that is asked first. */
	bool in_local_table;
	/* The destinations are this machine's own. */
	bool is_local;
};

int link_add_route(struct nl_sock *links, struct link_route route, struct error *err);

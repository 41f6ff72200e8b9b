/* What the supervisor and paddock-gate say to each other.
 *
 * Settings: "uid"; "redact"; "network", as in the profile; "transfer", in bytes;
 * "proxy_credentials"; and "listeners", a list of {"kind", "port"} for the descriptors from
 * GATE_FIRST_LISTENER on.
 *
 * MESSAGE_TRAFFIC has a host as its text and the numbers of enum traffic_field. It comes when a
 * line of the ledger is new, and with the totals at the end. MESSAGE_LIMIT has an enum gate_limit.
 * On GATE_SOCKETS, MESSAGE_SOCKET asks for a TCP socket of a family in the payload's namespace. */
#pragma once

#include "base/confine.h"

enum { GATE_SOCKETS = HELPER_FIRST_OWN_FD, GATE_FIRST_LISTENER };

enum traffic_field {
	TRAFFIC_LINE,
	TRAFFIC_PORT,
	TRAFFIC_OBSTACLE,
	/* The enum scheme that the payload wanted, where that is known. */
	TRAFFIC_SCHEME,
	TRAFFIC_COUNT,
	TRAFFIC_BYTES_OUT,
	TRAFFIC_BYTES_IN,
};

enum {
	GATE_MOST_CONNECTIONS = 4096,
	GATE_MOST_NAMES = 16384,
	/* Past these, the rest of each obstacle is summed up under GATE_OTHER_HOSTS. */
	GATE_MOST_ALLOWED_LINES = 4096,
	GATE_MOST_BLOCKED_LINES = 1024,
};

#define GATE_OTHER_HOSTS "(others)"
#define GATE_UNKNOWN_HOST "(unknown)"

enum gate_limit { GATE_LIMIT_CONNECTIONS, GATE_LIMIT_NAMES, GATE_LIMIT_TRANSFER, GATE_LIMITS };

enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_HOST,
	OBSTACLE_PORT,
	OBSTACLE_DENIED,
	OBSTACLE_PRIVATE,
	OBSTACLE_MISMATCH,
	OBSTACLE_MALFORMED,
	OBSTACLE_LIMIT,
	/* From here on, the site was allowed and could not be reached. */
	OBSTACLE_UNRESOLVED,
	OBSTACLE_UNCONNECTED,
	OBSTACLE_UPSTREAM_PROXY,
	OBSTACLES,
};

/* The `why` of a result. */
const char *obstacle_name(enum obstacle obstacle);

bool obstacle_is_block(enum obstacle obstacle);

/* A few words on why, or the option that would remove the obstacle. */
char *obstacle_remedy(enum obstacle obstacle, const char *host, uint16_t port, unsigned scheme);

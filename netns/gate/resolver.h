/* Looks names up in the host's hosts file and then, through c-ares, at its name servers. No search
 * domain is tried, so the name that is asked for is the name that was allowed. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "netns/gate/io/task.h"
#include "netns/gate/rules/address.h"
#include "netns/gate/rules/host.h"

#include <ares.h>

enum { RESOLVER_MOST_ADDRESSES = 8, RESOLVER_MOST_SOCKETS = 16 };

struct addresses {
	struct address items[RESOLVER_MOST_ADDRESSES];
	size_t count;
};

struct resolver {
	uv_timer_t timer;
	ares_channel channel;
	struct socket *sockets[RESOLVER_MOST_SOCKETS];
	struct table known;
	size_t most_known;
};

/* Reads the host's files, so it comes before the gate confines itself. */
int resolver_open(struct resolver *resolver, uv_loop_t *loop, struct error *err);

/* Gives no addresses if the name does not resolve. */
struct addresses resolver_find(struct task *task, struct resolver *resolver,
                               const struct host *name);

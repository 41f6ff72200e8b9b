/* Asks the routing table whether an address is the host's own. A list of interface addresses would
 * not do: they can change during a run, and a route can make a whole range local. */
#pragma once

#include "policy/rules/address.h"

/* Returns a netlink socket. Call this before the gate confines itself. */
int routes_open(struct error *err);

/* Whether the route is local, or otherwise not unicast. Also true if the kernel gives no answer. */
bool routes_is_local(int routes, const struct address *address);

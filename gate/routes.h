/* Asks the kernel whether an address is one of the host's own. They change while a run lasts, and a
 * route can make a whole range local, so a list of the links' addresses would not do. */
#pragma once

#include "policy/rules/address.h"

/* Returns a descriptor. The gate cannot make one once it is confined. */
int routes_open(struct error *err);

/* True as well if the kernel gives no answer. */
bool routes_lead_home(int routes, const struct address *address);

/* Gives each allowed name a made-up IPv4 address for the whole run, and maps it back. */
#pragma once

#include "base/table.h"
#include "policy/rules/hostname.h"

struct names {
	struct table addresses;
	const char **in_order;
};

/* The name's address in host byte order, or 0 once the limit on names is reached. */
uint32_t names_assign(struct names *names, const struct hostname *name);

/* The name that `address` stands for, or else the address itself. */
struct hostname names_host(const struct names *names, uint32_t address);

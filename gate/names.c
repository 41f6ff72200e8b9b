#include "gate/names.h"

#include "netns/layout.h"
#include "policy/rules/address.h"
#include "protocol/gate.h"

#include <stdio.h>

uint32_t names_assign(struct names *names, const struct hostname *name)
{
	uint32_t *address = table_find(&names->addresses, name->text);
	size_t index = names->addresses.count;
	if (address)
		return *address;
	if (index == GATE_MAX_NAMES)
		return 0;
	if (!names->in_order)
		names->in_order = mem_resize(NULL, GATE_MAX_NAMES, sizeof *names->in_order);
	address = table_obtain(&names->addresses, name->text, sizeof *address);
	names->in_order[index] = table_key(address);
	return *address = LAYOUT_FIRST_NAME + (uint32_t)index;
}

struct hostname names_host(const struct names *names, uint32_t address)
{
	uint32_t index = address - LAYOUT_FIRST_NAME;
	struct address literal = address_from_number(address);
	struct hostname host = {.is_address = index >= names->addresses.count};
	snprintf(host.text, sizeof host.text, "%s",
	         host.is_address ? address_format(&literal).text : names->in_order[index]);
	return host;
}

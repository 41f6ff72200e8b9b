#include "netns/gate/names.h"

#include "netns/gate/contract.h"
#include "netns/gate/rules/address.h"
#include "netns/layout.h"

#include <stdio.h>

uint32_t names_assign(struct names *names, const struct host *name)
{
	uint32_t *address = table_find(&names->addresses, name->text);
	size_t index = names->addresses.count;
	if (address || index == GATE_MOST_NAMES)
		return address ? *address : 0;
	if (!names->in_order)
		names->in_order = mem_resize(NULL, GATE_MOST_NAMES, sizeof *names->in_order);
	address = table_obtain(&names->addresses, name->text, sizeof *address);
	names->in_order[index] = table_key(address);
	return *address = LAYOUT_FIRST_NAME + (uint32_t)index;
}

struct host names_host(const struct names *names, uint32_t address)
{
	uint32_t index = address - LAYOUT_FIRST_NAME;
	struct address literal = address_from_number(address);
	struct host host = {.is_address = index >= names->addresses.count};
	snprintf(host.text, sizeof host.text, "%s",
	         host.is_address ? address_format(&literal).text : names->in_order[index]);
	return host;
}

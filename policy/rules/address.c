#include "policy/rules/address.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static const struct address_range global_unicast = {{AF_INET6, {0x20}}, 3};

static const struct address_range special_ranges[] = {
	{{AF_INET, {0}}, 8},
	{{AF_INET, {10}}, 8},
	{{AF_INET, {100, 64}}, 10},
	{{AF_INET, {127}}, 8},
	/* Azure's platform address. */
	{{AF_INET, {168, 63, 129, 16}}, 32},
	{{AF_INET, {169, 254}}, 16},
	{{AF_INET, {172, 16}}, 12},
	{{AF_INET, {192, 0, 0}}, 24},
	{{AF_INET, {192, 88, 99}}, 24},
	{{AF_INET, {192, 168}}, 16},
	{{AF_INET, {198, 18}}, 15},
	{{AF_INET, {224}}, 3},
	/* Teredo and other protocol assignments, and 6to4. */
	{{AF_INET6, {0x20, 0x01}}, 23},
	{{AF_INET6, {0x20, 0x02}}, 16},
};

bool address_parse(const char *text, struct address *address)
{
	size_t length = strlen(text);
	bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
	AUTO_FREE char *inner = bracketed ? mem_strndup(text + 1, length - 2) : NULL;
	*address = (struct address){bracketed || strchr(text, ':') ? AF_INET6 : AF_INET};
	return inet_pton(address->family, bracketed ? inner : text, address->bytes) == 1;
}

struct address_text address_format(const struct address *address)
{
	struct address_text out = {""};
	inet_ntop(address->family, address->bytes, out.text, sizeof out.text);
	return out;
}

size_t address_size(const struct address *address)
{
	return address->family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

struct address address_from_number(uint32_t number)
{
	struct address address = {AF_INET};
	number = htonl(number);
	memcpy(address.bytes, &number, sizeof number);
	return address;
}

uint32_t address_number(const struct address *address)
{
	uint32_t number;
	memcpy(&number, address->bytes, sizeof number);
	return ntohl(number);
}

struct address address_from_socket(const struct sockaddr *socket)
{
	struct address address = {socket->sa_family};
	size_t at = address.family == AF_INET ? offsetof(struct sockaddr_in, sin_addr)
	                                      : offsetof(struct sockaddr_in6, sin6_addr);
	memcpy(address.bytes, (const char *)socket + at, address_size(&address));
	return address;
}

union address_socket address_to_socket(const struct address *address, uint16_t port)
{
	union address_socket socket = {
		.v6 = {.sin6_family = (sa_family_t)address->family, .sin6_port = htons(port)}};
	memcpy(address->family == AF_INET ? (void *)&socket.v4.sin_addr : &socket.v6.sin6_addr,
	       address->bytes, address_size(address));
	return socket;
}

int address_parse_range(const char *text, struct address_range *range, struct error *err)
{
	AUTO_FREE char *first = mem_strndup(text, strcspn(text, "/"));
	const char *slash = strchr(text, '/');
	bool valid = address_parse(first, &range->first);
	size_t bits = address_size(&range->first) * 8,
	       digits = slash ? strspn(slash + 1, "0123456789") : 0;
	range->prefix = (unsigned)(slash ? strtoul(slash + 1, NULL, 10) : bits);
	if (!valid || range->prefix > bits ||
	    (slash && (!digits || digits > 3 || slash[1 + digits])))
		return error_invalid(
			err, "\"%.80s\" is not a range; write it like 10.1.0.0/16 or fd00::/8",
			text);
	return 0;
}

bool address_in_range(const struct address *address, const struct address_range *range)
{
	size_t whole = range->prefix / 8;
	unsigned rest = range->prefix % 8;
	return address->family == range->first.family &&
	       memcmp(address->bytes, range->first.bytes, whole) == 0 &&
	       (!rest || (address->bytes[whole] ^ range->first.bytes[whole]) >> (8 - rest) == 0);
}

bool address_is_public(const struct address *address)
{
	for (size_t i = 0; i < COUNT_OF(special_ranges); i++)
		if (address_in_range(address, &special_ranges[i]))
			return false;
	return address->family == AF_INET || address_in_range(address, &global_unicast);
}

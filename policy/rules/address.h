/* IP addresses and ranges, and which of them are not on the public internet. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <stdbool.h>

struct address {
	int family;
	uint8_t bytes[16];
};

struct address_range {
	struct address first;
	unsigned prefix;
};

struct address_text {
	char text[INET6_ADDRSTRLEN];
};

union address_socket {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Takes four decimal parts, or IPv6 with or without brackets, and no other spelling. */
bool address_parse(const char *text, struct address *address);
struct address_text address_format(const struct address *address);
size_t address_size(const struct address *address);

/* Convert from and to an IPv4 address in host byte order. */
struct address address_from_number(uint32_t number);
uint32_t address_number(const struct address *address);

struct address address_from_socket(const struct sockaddr *socket);
union address_socket address_to_socket(const struct address *address, uint16_t port);

/* "10.0.0.0/8", or one address. */
int address_parse_range(const char *text, struct address_range *range, struct error *err);
bool address_in_range(const struct address *address, const struct address_range *range);

/* False for loopback, private, link-local, metadata and multicast addresses, and for any IPv6
 * address that stands for an IPv4 one. */
bool address_is_public(const struct address *address);

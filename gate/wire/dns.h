/* Parses DNS queries, and writes the stub's answers. */
#pragma once

#include "policy/rules/hostname.h"

enum { DNS_TYPE_A = 1, DNS_TYPE_AAAA = 28, DNS_TYPE_HTTPS = 65, DNS_MAX_ANSWER_SIZE = 512 };

enum dns_code { DNS_OK = 0, DNS_MALFORMED = 1, DNS_FAILED = 2, DNS_NO_SUCH_NAME = 3 };

struct dns_query {
	/* The header and, unless it is malformed, the question. Empty if no answer can be given. */
	const uint8_t *bytes;
	size_t size;
	struct hostname name;
	uint16_t type;
};

/* DNS_OK, DNS_MALFORMED, or DNS_NO_SUCH_NAME for a question about something that is no host. */
enum dns_code dns_read_query(const void *data, size_t size, struct dns_query *query);

/* Returns the answer's size. `address` is IPv4 in host byte order, or 0 for no record. */
size_t dns_write_answer(const struct dns_query *query, enum dns_code code, uint32_t address,
                        uint8_t answer[DNS_MAX_ANSWER_SIZE]);

/* A host is parsed once into its one spelling, and that value is matched, resolved, dialled and
 * recorded. A name is ASCII in lower case with no final dot; an IPv6 address has brackets. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum { HOSTNAME_MAX_LENGTH = 253 };

struct hostname {
	char text[HOSTNAME_MAX_LENGTH + 1];
	bool is_address;
};

struct target {
	struct hostname host;
	uint16_t port;
};

/* For bytes from the network. */
bool hostname_parse(const char *text, size_t size, struct hostname *host);

/* "HOST" or "HOST:PORT". Without a port, the target gets `default_port`. */
bool hostname_parse_target(const char *text, size_t size, uint16_t default_port,
                           struct target *target);

/* For what a person wrote, which may be an international name. */
int hostname_read(const char *text, struct hostname *host, struct error *err);

bool hostname_equal(const struct hostname *one, const struct hostname *other);

int hostname_is_public_suffix(const struct hostname *host, bool *is_suffix, struct error *err);

/* The domain that the name's owner registered, or failing that the name. It points into `host`. */
const char *hostname_registrable(const struct hostname *host);

bool hostname_is_within(const char *name, const char *domain);

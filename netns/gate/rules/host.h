/* A host is parsed once into its one spelling, and that value is matched, resolved, dialled and
 * recorded. A name is ASCII in lower case with no final dot; an IPv6 address has brackets. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum { HOST_LONGEST = 253 };

struct host {
	char text[HOST_LONGEST + 1];
	bool is_address;
};

struct target {
	struct host host;
	uint16_t port;
};

/* For bytes from the network. */
bool host_parse(const char *text, size_t size, struct host *host);

/* "HOST" or "HOST:PORT". Without a port, the target gets `usual_port`. */
bool host_parse_target(const char *text, size_t size, uint16_t usual_port, struct target *target);

/* For what a person wrote, which may be an international name. */
int host_read(const char *text, struct host *host, struct error *err);

bool host_equal(const struct host *one, const struct host *other);

int host_is_public_suffix(const struct host *host, bool *is_suffix, struct error *err);

/* The domain that the name's owner registered, or failing that the name. It points into `host`. */
int host_registrable(const struct host *host, const char **domain, struct error *err);

bool host_is_within(const char *name, const char *domain);

/* The root certificates against which the gate verifies a site. Parsing a whole bundle takes 50 ms,
 * so each root is parsed only when a chain names it. */
#pragma once

#include "base/buffer.h"

#include <openssl/ssl.h>

struct roots {
	/* Each root in DER, or empty once it has been parsed. */
	struct buffer *items;
	size_t count;
};

void roots_add_pem(struct roots *roots, const char *pem);

/* `roots` must outlive the context. */
void roots_attach(struct roots *roots, SSL_CTX *context);

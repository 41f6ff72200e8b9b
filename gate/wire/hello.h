/* Finds the server name (SNI) in a TLS ClientHello, however it is split into records and reads. */
#pragma once

#include "base/buffer.h"
#include "policy/rules/hostname.h"

enum { HELLO_RECORD_TYPE = 22, HELLO_MAX_SIZE = 16384 };

enum hello_status { HELLO_INCOMPLETE, HELLO_MALFORMED, HELLO_UNNAMED, HELLO_NAMED };

/* Starts as {0}. */
struct hello {
	size_t consumed;
	struct buffer message;
	struct hostname name;
};

/* `data` is all that the connection has sent so far. */
enum hello_status hello_read(struct hello *hello, const void *data, size_t size);

void hello_free(struct hello *hello);

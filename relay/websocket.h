/* One end of a WebSocket (RFC 6455), on a blocking socket. One thread reads, and any may write. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <pthread.h>

/* All messages that are in memory at one time have this many bytes at most, short ones aside.
 * Chromium sends no larger one. */
enum { WEBSOCKET_MAX_HELD = 256 << 20 };

struct websocket {
	int fd;
	/* This end has made the connection, and so must mask what it sends. */
	bool is_client;
	/* Bytes that have been read and not yet taken. */
	struct buffer input;
	/* The last message, until the next is read. */
	struct buffer message;
	/* How much of WEBSOCKET_MAX_HELD that has. */
	size_t held;
	pthread_mutex_t writing;
};

#define WEBSOCKET_NONE ((struct websocket){.fd = -1, .writing = PTHREAD_MUTEX_INITIALIZER})

/* Reads the next text or binary message into `message`, and answers pings on the way. Returns a
 * negative errno: -EPIPE once the peer has closed, and -EMSGSIZE past the limit. */
int websocket_read(struct websocket *socket);
/* Whether websocket_read would find anything within `timeout_ms`. */
bool websocket_has_input(const struct websocket *socket, int timeout_ms);
int websocket_write(struct websocket *socket, const void *text, size_t size);
int websocket_write_json(struct websocket *socket, const cJSON *value);
/* Says goodbye, and makes each thread's read and write fail. */
void websocket_shut_down(struct websocket *socket);
void websocket_close(struct websocket *socket);

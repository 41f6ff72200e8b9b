/* Messages between Paddock's processes, over SOCK_SEQPACKET: a type, a few numbers, a bounded text
 * and at most one descriptor. The headers in protocol/ list the types of each channel. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Type 1 means the same on every channel: the sender cannot go on, and its text says why. */
enum { MESSAGE_FAILED = 1 };

enum { MESSAGE_TEXT_SIZE = 8192 };

struct message {
	int64_t type;
	int64_t number[8];
	char text[MESSAGE_TEXT_SIZE];
};

/* A connected, close-on-exec pair. */
int message_pair(int pair[2], struct error *err);

/* Sends `message`, and `fd` with it unless that is negative. */
int message_send(int socket, const struct message *message, int fd);

/* Sends a message with one number and a text, which is cut to fit. */
int message_post(int socket, int type, int64_t number, const char *text);

/* Returns 1 for a message, 0 at the end, or a negative errno: -EAGAIN if `flags` has MSG_DONTWAIT
 * and nothing waits, -EBADMSG for a malformed one. With `fd` NULL, a descriptor is malformed. */
int message_receive(int socket, struct message *message, int *fd, int flags);

/* Reports `err` to the supervisor and exits. For a child that must not go on. */
_Noreturn void message_fail(int socket, const struct error *err);

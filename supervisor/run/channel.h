/* Takes the messages of a less trusted process, by a table that says in which phases each may come,
 * and how often. Any other message is an error. */
#pragma once

#include "base/message.h"
#include "supervisor/run/sink.h"

/* So that a flood of messages leaves room for the kill switch. */
enum { CHANNEL_MESSAGES_PER_TURN = 64, CHANNEL_MAX_RULES = 16 };

#define CHANNEL_ANY_NUMBER UINT32_MAX

/* A table ends with an empty row. */
struct channel_rule {
	int type;
	/* Returns false if the message is malformed. */
	bool (*take)(void *owner, const struct message *message);
	unsigned phases;
	uint32_t times;
	/* The message may carry a descriptor, which `take` finds in the channel's `carried`. */
	bool carries_fd;
};

struct channel {
	/* Such as "the gate". */
	const char *sender;
	const struct channel_rule *rules;
	void *owner;
	struct sink *sink;
	/* Set by channel_watch. */
	struct loop *loop;
	/* Open only during a `take`, or -1. */
	int carried;
	uint32_t seen[CHANNEL_MAX_RULES];
};

struct channel channel_make(const char *sender, const struct channel_rule *rules, void *owner,
                            struct sink *sink);

/* Hands one message to its row. Without a row for MESSAGE_FAILED, its text is the error. */
int channel_take(struct channel *channel, const struct message *message, struct error *err);

/* Receives one message from `fd` and takes it. Returns 1, or 0 at the end, or -EAGAIN with no error
 * if none waits. */
int channel_receive(struct channel *channel, int fd, struct error *err);

/* Takes up to `max` waiting messages, and fails the run on an error. Returns false once there can
 * be no more. */
bool channel_serve(struct channel *channel, int fd, size_t max);

/* Has `loop` serve `fd` until there can be no more messages. */
int channel_watch(struct channel *channel, struct loop *loop, int fd, struct error *err);

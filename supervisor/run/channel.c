#include "supervisor/run/channel.h"

#include "base/fd.h"

#include <string.h>
#include <sys/socket.h>

struct channel channel_make(const char *sender, const struct channel_rule *rules, void *owner,
                            struct sink *sink)
{
	return (struct channel){
		.sender = sender, .rules = rules, .owner = owner, .sink = sink, .carried = -1};
}

int channel_take(struct channel *channel, const struct message *message, struct error *err)
{
	const struct channel_rule *rule = channel->rules;
	while (rule->take && rule->type != message->type)
		rule++;
	if (!rule->take && message->type == MESSAGE_FAILED)
		return error_set(err, ECHILD, "%s", message->text);
	bool is_allowed = rule->take && sink_is_in(channel->sink, rule->phases) &&
	                  (channel->carried < 0 || rule->carries_fd);
	if (is_allowed && rule->times != CHANNEL_ANY_NUMBER)
		is_allowed = channel->seen[rule - channel->rules]++ < rule->times;
	if (!is_allowed || !rule->take(channel->owner, message))
		return error_set(err, EPROTO, "%s sent a malformed message", channel->sender);
	return 0;
}

int channel_receive(struct channel *channel, int fd, struct error *err)
{
	struct message message;
	int got = message_receive(fd, &message, &channel->carried, MSG_DONTWAIT);
	if (got == 0 || got == -EAGAIN)
		return got;
	if (got < 0)
		return error_set(err, EIO, "cannot hear %s: %s", channel->sender, strerror(-got));
	int result = channel_take(channel, &message, err);
	fd_close(&channel->carried);
	return result < 0 ? result : 1;
}

bool channel_serve(struct channel *channel, int fd, size_t max)
{
	for (size_t taken = 0; taken < max; taken++) {
		struct error err;
		int got = channel_receive(channel, fd, &err);
		if (got == 0 || got == -EAGAIN)
			return got != 0;
		if (got < 0)
			sink_fail(channel->sink, err.text);
		if (got == -EIO)
			return false;
	}
	return true;
}

static void on_message(void *owner, int fd)
{
	struct channel *channel = owner;
	if (!channel_serve(channel, fd, CHANNEL_MESSAGES_PER_TURN))
		loop_forget(channel->loop, fd);
}

int channel_watch(struct channel *channel, struct loop *loop, int fd, struct error *err)
{
	channel->loop = loop;
	return loop_watch(loop, fd, on_message, channel, err);
}

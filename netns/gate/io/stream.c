#include "netns/gate/io/stream.h"

#include "base/error.h"
#include "base/units.h"

/* A first read is small, since most connections need only their first message looked at. */
enum { FIRST_READ = 4 * KIB, LATER_READ = 64 * KIB };

ssize_t stream_try_read(struct stream *stream)
{
	size_t room =
		meter_permit(&stream->meter, stream->input.capacity ? LATER_READ : FIRST_READ);
	if (!room)
		return -EDQUOT;
	stream->awaited = UV_READABLE;
	ssize_t size = recv(stream->socket->fd, buffer_reserve(&stream->input, room), room, 0);
	if (size < 0)
		return -errno;
	buffer_commit(&stream->input, (size_t)size);
	meter_count(&stream->meter, TOWARDS_PAYLOAD, (size_t)size);
	return size;
}

ssize_t stream_try_write(struct stream *stream, const void *data, size_t size)
{
	if (!(size = meter_permit(&stream->meter, size)))
		return -EDQUOT;
	stream->awaited = UV_WRITABLE;
	ssize_t written = send(stream->socket->fd, data, size, MSG_NOSIGNAL);
	if (written < 0)
		return -errno;
	meter_count(&stream->meter, TOWARDS_SITE, (size_t)written);
	return written;
}

ssize_t stream_read(struct task *task, struct stream *stream, uint64_t deadline)
{
	ssize_t size;
	task_share(task);
	while ((size = stream_try_read(stream)) == -EAGAIN)
		if (task_wait_for(task, stream->socket, stream->awaited, deadline) == -ETIMEDOUT)
			return -ETIMEDOUT;
	return size;
}

int stream_write(struct task *task, struct stream *stream, const void *data, size_t size,
                 uint64_t deadline)
{
	for (size_t sent = 0; sent < size;) {
		ssize_t written = stream_try_write(stream, (const char *)data + sent, size - sent);
		if (written >= 0)
			sent += (size_t)written;
		else if (written != -EAGAIN)
			return (int)written;
		else if (task_wait_for(task, stream->socket, stream->awaited, deadline) ==
		         -ETIMEDOUT)
			return -ETIMEDOUT;
	}
	return 0;
}

int stream_send(struct task *task, struct stream *stream, struct buffer *data, uint64_t deadline)
{
	int result = stream_write(task, stream, data->data, data->length, deadline);
	buffer_consume(data, data->length);
	return result;
}

/* One step of one direction. Returns 1 after progress, 0 at the end, or a negative errno. */
static int carry(struct stream *from, struct stream *to, struct task_interest *at_from,
                 struct task_interest *at_to)
{
	bool writes = from->input.length;
	ssize_t size = writes ? stream_try_write(to, from->input.data, from->input.length)
	                      : stream_try_read(from);
	if (size == -EAGAIN)
		(writes ? at_to : at_from)->events |= (writes ? to : from)->awaited;
	if (size > 0 && writes)
		buffer_consume(&from->input, (size_t)size);
	return size > 0 ? 1 : (int)size;
}

void stream_join(struct task *task, struct stream *one, struct stream *other)
{
	for (;;) {
		struct task_interest interests[] = {{one->socket}, {other->socket}};
		int there = carry(one, other, &interests[0], &interests[1]);
		int back = carry(other, one, &interests[1], &interests[0]);
		if (!there || !back)
			return;
		if ((there < 0 && there != -EAGAIN) || (back < 0 && back != -EAGAIN))
			break;
		if (there < 0 && back < 0)
			task_wait(task, interests, COUNT_OF(interests), TASK_FOREVER);
		else
			task_share(task);
	}
	stream_abort(one);
	stream_abort(other);
}

void stream_abort(struct stream *stream)
{
	socket_spoil(stream->socket);
	stream_close(stream);
}

void stream_close(struct stream *stream)
{
	socket_close(&stream->socket);
	buffer_free(&stream->input);
	*stream = (struct stream){0};
}

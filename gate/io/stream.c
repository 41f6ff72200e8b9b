#include "gate/io/stream.h"

#include "base/error.h"
#include "base/units.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

/* A first read is small, since most connections need only their first message looked at. */
enum { FIRST_READ = 4 * KIB, LATER_READ = 64 * KIB };

ssize_t stream_tls_result(struct stream *stream, int result)
{
	int cause = result > 0 ? SSL_ERROR_NONE : SSL_get_error(stream->tls, result);
	stream->awaited = cause == SSL_ERROR_WANT_WRITE ? UV_WRITABLE : UV_READABLE;
	if (cause == SSL_ERROR_NONE || cause == SSL_ERROR_ZERO_RETURN)
		return result > 0 ? result : 0;
	ERR_clear_error();
	return cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE ? -EAGAIN
	                                                                     : -ECONNRESET;
}

static ssize_t plain_result(struct stream *stream, ssize_t result, int awaited)
{
	stream->awaited = awaited;
	return result < 0 ? -errno : result;
}

ssize_t stream_try_read(struct stream *stream)
{
	size_t room =
		meter_permit(&stream->meter, stream->input.capacity ? LATER_READ : FIRST_READ);
	if (!room)
		return -EDQUOT;
	if (!stream->socket)
		return -EPIPE;
	char *to = buffer_reserve(&stream->input, room);
	ssize_t size = stream->tls ? stream_tls_result(stream, SSL_read(stream->tls, to, (int)room))
	                           : plain_result(stream, recv(stream->socket->fd, to, room, 0),
	                                          UV_READABLE);
	buffer_commit(&stream->input, size > 0 ? (size_t)size : 0);
	meter_count(&stream->meter, TOWARDS_PAYLOAD, size > 0 ? (size_t)size : 0);
	return size;
}

ssize_t stream_try_write(struct stream *stream, const void *data, size_t size)
{
	size = meter_permit(&stream->meter, size < INT_MAX ? size : INT_MAX);
	if (!size)
		return -EDQUOT;
	if (!stream->socket)
		return -EPIPE;
	ssize_t written =
		stream->tls
			? stream_tls_result(stream, SSL_write(stream->tls, data, (int)size))
			: plain_result(stream, send(stream->socket->fd, data, size, MSG_NOSIGNAL),
	                               UV_WRITABLE);
	meter_count(&stream->meter, TOWARDS_SITE, written > 0 ? (size_t)written : 0);
	return written ? written : -EPIPE;
}

ssize_t stream_read(struct task *task, struct stream *stream, uint64_t deadline)
{
	ssize_t size;
	task_maybe_yield(task);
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
	if (size == -EAGAIN && writes)
		at_to->events |= to->awaited;
	else if (size == -EAGAIN)
		at_from->events |= from->awaited;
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
			task_maybe_yield(task);
	}
	stream_abort(one);
	stream_abort(other);
}

void stream_shut_down(struct stream *stream)
{
	if (stream->tls && SSL_is_init_finished(stream->tls) &&
	    !(SSL_get_shutdown(stream->tls) & SSL_SENT_SHUTDOWN)) {
		SSL_shutdown(stream->tls);
		ERR_clear_error();
	}
	if (stream->socket)
		shutdown(stream->socket->fd, SHUT_WR);
}

static void release(struct stream *stream)
{
	SSL_free(stream->tls);
	socket_close(&stream->socket);
	buffer_free(&stream->input);
	*stream = (struct stream){0};
}

void stream_abort(struct stream *stream)
{
	socket_reset(stream->socket);
	release(stream);
}

void stream_close(struct stream *stream)
{
	if (stream->tls)
		stream_shut_down(stream);
	release(stream);
}

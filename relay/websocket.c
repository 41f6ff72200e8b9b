#include "relay/websocket.h"

#include "base/fd.h"
#include "base/thread.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum opcode { OP_CONTINUATION, OP_TEXT, OP_BINARY, OP_CLOSE = 8, OP_PING, OP_PONG };
enum { FINAL = 0x80, RESERVED = 0x70, MASKED = 0x80, LENGTH_16 = 126, LENGTH_64 = 127 };
enum { MAX_CONTROL_SIZE = 125, READ_SIZE = 16384, KEPT_SIZE = 1 << 20 };

struct head {
	bool is_final;
	enum opcode opcode;
	uint8_t mask[4];
	uint64_t size;
};

/* The limit is on the process's memory, so all sockets share it. */
static atomic_size_t all_held;

/* Appends `size` bytes to `out`. A long payload goes there directly. */
static int take(struct websocket *socket, size_t size, struct buffer *out)
{
	for (size_t end = out->length + size; out->length < end;) {
		size_t wanted = end - out->length, ready = MIN(wanted, socket->input.length);
		if (ready) {
			buffer_add(out, socket->input.data, ready);
			buffer_consume(&socket->input, ready);
			continue;
		}
		struct buffer *into = wanted < READ_SIZE ? &socket->input : out;
		size_t room = MAX(wanted, READ_SIZE);
		ssize_t got = read(socket->fd, buffer_reserve(into, room), room);
		if (got <= 0)
			return got ? -errno : -EPIPE;
		buffer_commit(into, (size_t)got);
	}
	return 0;
}

static int read_head(struct websocket *socket, struct head *head)
{
	AUTO_BUFFER struct buffer bytes = {0};
	TRY(take(socket, 2, &bytes));
	uint8_t first = (uint8_t)buffer_text(&bytes)[0], second = (uint8_t)buffer_text(&bytes)[1],
		length = second & (MASKED - 1);
	size_t length_size = length == LENGTH_64 ? 8 : length == LENGTH_16 ? 2 : 0;
	*head = (struct head){.is_final = first & FINAL,
	                      .opcode = first & 0x0f,
	                      .size = length_size ? 0 : length};
	TRY(take(socket, length_size + (second & MASKED ? sizeof head->mask : 0), &bytes));
	for (size_t i = 0; i < length_size; i++)
		head->size = head->size << 8 | (uint8_t)buffer_text(&bytes)[2 + i];
	if (second & MASKED)
		memcpy(head->mask, buffer_text(&bytes) + 2 + length_size, sizeof head->mask);
	bool is_control = head->opcode >= OP_CLOSE;
	if (first & RESERVED || head->opcode > (is_control ? OP_PONG : OP_BINARY) ||
	    (is_control && head->size > MAX_CONTROL_SIZE))
		return -EPROTO;
	return head->size > WEBSOCKET_MAX_HELD ? -EMSGSIZE : 0;
}

static int read_payload(struct websocket *socket, const struct head *head, struct buffer *out)
{
	size_t start = out->length;
	TRY(take(socket, head->size, out));
	if (memcmp(head->mask, (uint8_t[4]){0}, sizeof head->mask) != 0)
		for (size_t i = start; i < out->length; i++)
			out->data[i] = (char)(out->data[i] ^ head->mask[(i - start) % 4]);
	return 0;
}

/* A mask keeps a proxy from misreading a frame. None lies on this way, so it is all zeros. */
static int write_frame(struct websocket *socket, enum opcode opcode, const void *data, size_t size)
{
	uint8_t head[14] = {(uint8_t)(FINAL | opcode), socket->is_client ? MASKED : 0};
	size_t length_size = size > UINT16_MAX ? 8 : size >= LENGTH_16 ? 2 : 0;
	head[1] |= (uint8_t)(length_size == 8 ? LENGTH_64 : length_size ? LENGTH_16 : size);
	for (size_t i = 0; i < length_size; i++)
		head[2 + i] = (uint8_t)(size >> 8 * (length_size - 1 - i));
	struct iovec parts[] = {{head, 2 + length_size + (socket->is_client ? 4 : 0)},
	                        {(void *)data, size}};
	HOLD(&socket->writing);
	/* A blocking socket takes all of it, unless the connection ends. */
	ssize_t sent = sendmsg(socket->fd,
	                       &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)},
	                       MSG_NOSIGNAL);
	if (sent == (ssize_t)(parts[0].iov_len + size))
		return 0;
	int result = sent < 0 ? -errno : -EPIPE;
	/* The peer would wait for this message, or misread the next. */
	shutdown(socket->fd, SHUT_RDWR);
	return result;
}

static int take_control_frame(struct websocket *socket, const struct head *head)
{
	AUTO_BUFFER struct buffer payload = {0};
	TRY(read_payload(socket, head, &payload));
	if (head->opcode == OP_PING)
		return write_frame(socket, OP_PONG, payload.data, payload.length);
	return head->opcode == OP_CLOSE ? -EPIPE : 0;
}

static void forget_message(struct websocket *socket)
{
	if (socket->message.capacity > KEPT_SIZE)
		buffer_free(&socket->message);
	buffer_consume(&socket->message, socket->message.length);
	all_held -= socket->held;
	socket->held = 0;
}

int websocket_read(struct websocket *socket)
{
	forget_message(socket);
	for (bool has_begun = false;;) {
		struct head head;
		TRY(read_head(socket, &head));
		if (head.opcode >= OP_CLOSE) {
			TRY(take_control_frame(socket, &head));
			continue;
		}
		if (has_begun != (head.opcode == OP_CONTINUATION))
			return -EPROTO;
		has_begun = true;
		socket->held += head.size;
		all_held += head.size;
		/* A short message is not the one to blame, so its connection lives on. */
		if (all_held > WEBSOCKET_MAX_HELD && socket->held > READ_SIZE)
			return -EMSGSIZE;
		TRY(read_payload(socket, &head, &socket->message));
		if (head.is_final)
			return 0;
	}
}

bool websocket_has_input(const struct websocket *socket, int timeout_ms)
{
	return socket->input.length || fd_wait(socket->fd, POLLIN, timeout_ms) == 0;
}

int websocket_write(struct websocket *socket, const void *text, size_t size)
{
	return write_frame(socket, OP_TEXT, text, size);
}

int websocket_write_json(struct websocket *socket, const cJSON *value)
{
	AUTO_FREE char *text = json_format(value, false);
	return websocket_write(socket, text, strlen(text) - strlen("\n"));
}

void websocket_shut_down(struct websocket *socket)
{
	/* A peer that has stopped reading must not hold this up. */
	if (!socket->is_client && pthread_mutex_trylock(&socket->writing) == 0) {
		static const uint8_t goodbye[] = {FINAL | OP_CLOSE, 2, 1000 >> 8, 1000 & 0xff};
		send(socket->fd, goodbye, sizeof goodbye, MSG_NOSIGNAL | MSG_DONTWAIT);
		pthread_mutex_unlock(&socket->writing);
	}
	shutdown(socket->fd, SHUT_RDWR);
}

void websocket_close(struct websocket *socket)
{
	forget_message(socket);
	buffer_free(&socket->message);
	buffer_free(&socket->input);
	fd_close(&socket->fd);
}

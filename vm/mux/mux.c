#include "vm/mux/mux.h"

#include "base/fd.h"
#include "base/units.h"
#include "protocol/guest.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	HEAD_SIZE = offsetof(struct mux_frame, body),
	READ_SIZE = GUEST_MAX_CLAIM_SIZE,
	/* No stream is read while this much waits for the peer. */
	BUSY_OUTPUT = 256 * KIB,
	/* A peer that leaves this much unread is not merely slow. */
	MAX_OUTPUT = GUEST_MAX_ORDER_SIZE + 32 * MIB,
	/* No pipe or terminal holds more. It ends the flush of a stream that is never empty. */
	MAX_FLUSH = MIB + 64 * KIB,
};

struct stream {
	uint32_t id;
	int fd;
	/* The directions that are still open: from the descriptor, and to it. */
	bool reads, writes;
	/* What the peer has sent and the descriptor has not taken, and how the peer has ended. */
	struct buffer pending;
	bool has_peer_ended, was_reset;
	/* How many bytes have been sent, and how many of those the peer has written out. */
	uint64_t sent, taken;
	/* A flush is done when `taken` is here. It moves back once the descriptor is found empty.
	 */
	uint64_t flush_mark;
};

struct mux {
	struct mux_spec spec;
	struct buffer input, output;
	bool has_input_ended, has_output_failed;
	struct stream *items;
	size_t count;
};

static void stop_blocking(int fd)
{
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

struct mux *mux_new(const struct mux_spec *spec)
{
	struct mux *mux = mem_alloc(sizeof *mux);
	mux->spec = *spec;
	stop_blocking(spec->input);
	stop_blocking(spec->output);
	return mux;
}

void mux_free(struct mux **mux)
{
	EACH (stream, **mux) {
		fd_close(&stream->fd);
		buffer_free(&stream->pending);
	}
	free((*mux)->items);
	buffer_free(&(*mux)->input);
	buffer_free(&(*mux)->output);
	mem_release(mux);
}

void mux_send(struct mux *mux, struct mux_frame frame)
{
	if (mux->has_output_failed)
		return;
	buffer_add(&mux->output, &frame, HEAD_SIZE);
	if (frame.size)
		buffer_add(&mux->output, frame.body, frame.size);
}

static void tell(struct mux *mux, enum guest_frame kind, uint32_t id, uint32_t value)
{
	mux_send(mux, (struct mux_frame){.kind = kind, .id = id, .value = value});
}

static struct stream *find(const struct mux *mux, uint32_t id)
{
	EACH (stream, *mux)
		if (stream->id == id)
			return stream;
	return NULL;
}

void mux_attach(struct mux *mux, uint32_t id, int fd)
{
	if (fd < 0) {
		tell(mux, GUEST_END, id, true);
		tell(mux, GUEST_REFUSED, id, 0);
		return;
	}
	int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
	stop_blocking(fd);
	mux->items = mem_resize(mux->items, mux->count + 1, sizeof *mux->items);
	mux->items[mux->count++] = (struct stream){
		.id = id, .fd = fd, .reads = mode != O_WRONLY, .writes = mode != O_RDONLY};
}

int mux_descriptor(const struct mux *mux, uint32_t id)
{
	const struct stream *stream = find(mux, id);
	return stream ? stream->fd : -1;
}

size_t mux_count_streams(const struct mux *mux)
{
	return mux->count;
}

void mux_flush(struct mux *mux, uint32_t id)
{
	struct stream *stream = find(mux, id);
	if (stream)
		stream->flush_mark = stream->sent + (stream->reads ? MAX_FLUSH : 0);
}

bool mux_is_flushed(const struct mux *mux, uint32_t id)
{
	const struct stream *stream = find(mux, id);
	return !stream || stream->taken >= stream->flush_mark;
}

bool mux_is_idle(const struct mux *mux)
{
	EACH (stream, *mux)
		if (stream->reads || stream->taken < stream->sent)
			return false;
	return true;
}

bool mux_is_finished(const struct mux *mux)
{
	EACH (stream, *mux)
		if (stream->pending.length)
			return false;
	return mux->has_input_ended;
}

static size_t room_to_send(const struct mux *mux, const struct stream *stream)
{
	if (!stream->reads || mux->output.length >= BUSY_OUTPUT)
		return 0;
	return MIN(MUX_WINDOW - (stream->sent - stream->taken), READ_SIZE);
}

static bool is_flushing(const struct stream *stream)
{
	return stream->flush_mark > stream->sent;
}

/* A terminal's master gives EIO at its end. */
static void read_stream(struct mux *mux, struct stream *stream)
{
	char bytes[READ_SIZE];
	ssize_t size = read(stream->fd, bytes, room_to_send(mux, stream));
	if (size > 0) {
		stream->sent += (size_t)size;
		mux_send(mux, (struct mux_frame){.kind = GUEST_DATA,
		                                 .id = stream->id,
		                                 .size = (uint32_t)size,
		                                 .body = bytes});
		return;
	}
	stream->flush_mark = MIN(stream->flush_mark, stream->sent);
	if (size < 0 && errno == EAGAIN)
		return;
	stream->reads = false;
	tell(mux, GUEST_END, stream->id, size < 0 && errno != EIO);
}

static void refuse_more(struct mux *mux, struct stream *stream)
{
	stream->writes = false;
	buffer_free(&stream->pending);
	tell(mux, GUEST_REFUSED, stream->id, 0);
}

/* A reset reaches the descriptor's own peer when the descriptor is closed. */
static void pass_end_on(struct stream *stream)
{
	stream->writes = false;
	if (stream->was_reset)
		setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
		           sizeof(struct linger));
	else
		shutdown(stream->fd, SHUT_WR);
}

static void write_stream(struct mux *mux, struct stream *stream, bool has_hung_up)
{
	struct buffer *pending = &stream->pending;
	ssize_t size = pending->length ? write(stream->fd, pending->data, pending->length) : 0;
	if (size > 0) {
		buffer_consume(pending, (size_t)size);
		tell(mux, GUEST_TAKEN, stream->id, (uint32_t)size);
	}
	if (has_hung_up || (size < 0 && errno != EAGAIN))
		refuse_more(mux, stream);
	else if (stream->has_peer_ended && !pending->length)
		pass_end_on(stream);
}

static int take_for_stream(struct stream *stream, const struct mux_frame *frame, struct error *err)
{
	if (frame->kind == GUEST_DATA && stream->writes) {
		if (stream->has_peer_ended || stream->pending.length + frame->size > MUX_WINDOW)
			return error_set(err, EPROTO, "a stream has more bytes than it may");
		buffer_add(&stream->pending, frame->body, frame->size);
	} else if (frame->kind == GUEST_TAKEN) {
		if (frame->value > stream->sent - stream->taken)
			return error_set(err, EPROTO, "a stream has taken more than it was sent");
		stream->taken += frame->value;
	} else if (frame->kind == GUEST_END) {
		stream->has_peer_ended = true;
		stream->was_reset = frame->value;
	} else if (frame->kind == GUEST_REFUSED) {
		shutdown(stream->fd, SHUT_RD);
		stream->reads = false;
		stream->taken = stream->flush_mark = stream->sent;
	}
	return 0;
}

/* Frames for a stream may still be under way when this end has closed it. */
static int take_frame(struct mux *mux, const struct mux_frame *frame, struct error *err)
{
	if (frame->kind < GUEST_DATA || frame->kind > GUEST_REFUSED)
		return mux->spec.take(mux->spec.owner, frame, err);
	struct stream *stream = find(mux, frame->id);
	return stream ? take_for_stream(stream, frame, err) : 0;
}

static int read_frames(struct mux *mux, struct error *err)
{
	struct buffer *input = &mux->input;
	ssize_t size = read(mux->spec.input, buffer_reserve(input, READ_SIZE), READ_SIZE);
	if (size <= 0) {
		mux->has_input_ended = size == 0 || errno != EAGAIN;
		return 0;
	}
	buffer_commit(input, (size_t)size);
	size_t at = 0;
	for (struct mux_frame frame; input->length - at >= HEAD_SIZE;
	     at += HEAD_SIZE + frame.size) {
		memcpy(&frame, input->data + at, HEAD_SIZE);
		if (frame.size > mux->spec.max_size)
			return error_set(err, EPROTO, "a frame is too long");
		if (input->length - at - HEAD_SIZE < frame.size)
			break;
		frame.body = input->data + at + HEAD_SIZE;
		TRY(take_frame(mux, &frame, err));
	}
	if (at)
		buffer_consume(input, at);
	return 0;
}

/* A peer that has stopped reading may still have frames to be read. */
static int write_frames(struct mux *mux, struct error *err)
{
	struct buffer *output = &mux->output;
	size_t done = 0;
	for (ssize_t size; done < output->length; done += (size_t)size)
		if ((size = write(mux->spec.output, output->data + done, output->length - done)) <=
		    0) {
			mux->has_output_failed = size < 0 && errno != EAGAIN;
			break;
		}
	if (done || mux->has_output_failed)
		buffer_consume(output, mux->has_output_failed ? output->length : done);
	return output->length > MAX_OUTPUT ? error_set(err, EPROTO, "no frame is being read") : 0;
}

/* A stream is remembered until the peer has taken its bytes, so that a flush can wait for that. */
static void drop_finished_streams(struct mux *mux)
{
	size_t kept = 0;
	EACH (stream, *mux) {
		if (!stream->reads && !stream->writes) {
			fd_close(&stream->fd);
			buffer_free(&stream->pending);
		}
		if (stream->fd >= 0 || stream->taken < stream->sent)
			mux->items[kept++] = *stream;
	}
	mux->count = kept;
}

static struct pollfd watch_stream(const struct mux *mux, const struct stream *stream)
{
	bool can_send = room_to_send(mux, stream);
	return (struct pollfd){.fd = can_send || stream->writes ? stream->fd : -1,
	                       .events = (short)((can_send ? POLLIN : 0) |
	                                         (stream->pending.length ? POLLOUT : 0))};
}

int mux_turn(struct mux *mux, struct pollfd *others, size_t count, int timeout_ms,
             struct error *err)
{
	enum { INPUT, OUTPUT, FIRST_STREAM };
	TRY(write_frames(mux, err));
	size_t stream_count = mux->count, total = FIRST_STREAM + stream_count + count;
	AUTO_FREE struct pollfd *sources = mem_resize(NULL, total, sizeof *sources);
	struct pollfd *of_streams = sources + FIRST_STREAM, *of_others = of_streams + stream_count;
	sources[INPUT] = (struct pollfd){mux->has_input_ended ? -1 : mux->spec.input, POLLIN};
	sources[OUTPUT] = (struct pollfd){mux->output.length ? mux->spec.output : -1, POLLOUT};
	for (size_t i = 0; i < stream_count; i++) {
		of_streams[i] = watch_stream(mux, &mux->items[i]);
		if (is_flushing(&mux->items[i]) && room_to_send(mux, &mux->items[i]))
			timeout_ms = 0;
	}
	for (size_t i = 0; i < count; i++)
		of_others[i] = others[i];
	if (TEMP_FAILURE_RETRY(poll(sources, total, timeout_ms)) < 0)
		return error_system(err, "cannot wait for the streams");
	for (size_t i = 0; i < count; i++)
		others[i].revents = of_others[i].revents;
	if (sources[INPUT].revents)
		TRY(read_frames(mux, err));
	/* A frame may have added streams, which wait for the next turn. */
	for (size_t i = 0; i < stream_count; i++) {
		struct stream *stream = &mux->items[i];
		if ((of_streams[i].revents || is_flushing(stream)) && room_to_send(mux, stream))
			read_stream(mux, stream);
	}
	for (size_t i = 0; i < mux->count; i++)
		if (mux->items[i].writes)
			write_stream(mux, &mux->items[i],
			             i < stream_count &&
			                     of_streams[i].revents & (POLLERR | POLLHUP));
	drop_finished_streams(mux);
	return 0;
}

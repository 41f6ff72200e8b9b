/* Carries frames, and any number of streams, over one pair of descriptors. Both ends of a guest's
 * port use it, and it never waits for either the peer or a stream.
 *
 * A frame is four 32-bit numbers: its kind, an id, a value, and the size of what follows. The mux
 * itself handles the four kinds that belong to streams (protocol/guest.h). Each end may have
 * MUX_WINDOW bytes of a stream under way, so a stream that nobody reads holds up no other, and a
 * hostile peer cannot make this end keep more. */
#pragma once

#include "base/error.h"

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

enum { MUX_WINDOW = 256 << 10 };

struct mux;

struct mux_frame {
	uint32_t kind, id, value, size;
	const void *body;
};

/* Gets each frame of any other kind. A failure ends the mux's turn with that error. */
typedef int mux_handler(void *owner, const struct mux_frame *frame, struct error *err);

struct mux_spec {
	/* These may be the same descriptor. They are made non-blocking, and are never closed. */
	int input, output;
	/* The most that may follow a frame from the peer. */
	uint32_t max_size;
	mux_handler *take;
	void *owner;
};

struct mux *mux_new(const struct mux_spec *spec);
void mux_free(struct mux **mux);

void mux_send(struct mux *mux, struct mux_frame frame);

/* Makes `fd` this end of the stream `id`, and takes it over. It carries bytes in each direction for
 * which `fd` is open. With `fd` negative, the peer's end is reset. */
void mux_attach(struct mux *mux, uint32_t id, int fd);

/* The stream's descriptor, or -1 once that is closed. */
int mux_descriptor(const struct mux *mux, uint32_t id);
size_t mux_count_streams(const struct mux *mux);

/* Asks that what waits in the stream's descriptor now be delivered. mux_is_flushed then says
 * whether the peer has written all of that out, or has refused it. */
void mux_flush(struct mux *mux, uint32_t id);
bool mux_is_flushed(const struct mux *mux, uint32_t id);

/* Whether every stream has been read to its end, and the peer has taken those bytes. */
bool mux_is_idle(const struct mux *mux);

/* Whether the peer has ended, and every stream has written out what it was sent. */
bool mux_is_finished(const struct mux *mux);

/* Waits for up to `timeout_ms` until there is something to do here or in `others`, which gets its
 * `revents`. Then it moves what can be moved. */
int mux_turn(struct mux *mux, struct pollfd *others, size_t count, int timeout_ms,
             struct error *err);

/* A run's frames, in memory. Their bytes are the payload's, and are never interpreted here. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum { REEL_MAX_FRAMES = 10000 };

struct frame {
	struct buffer image;
	bool is_png;
	/* When it came, in milliseconds since 1970. */
	uint64_t time_ms;
};

/* Set `max_size`, and leave the rest zero. */
struct reel {
	uint64_t max_size;
	/* Oldest first. */
	struct frame *items;
	size_t count;
	uint64_t size;
	/* How many frames have had to make room. */
	uint64_t dropped;
};

/* Takes over the frame's image. The oldest frames make room for it. */
void reel_add(struct reel *reel, struct frame frame, bool replaces_last);

/* Writes a tar archive, in which a frame is called NUMBER-TIME.png or NUMBER-TIME.jpg. Returns a
 * negative errno on failure. */
int reel_write(const struct reel *reel, int fd);

void reel_free(struct reel *reel);

/* A run's frames, in memory. Their bytes are the payload's, and are never interpreted here. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum { FRAME_LIST_MAX_FRAMES = 10000 };

struct frame {
	struct buffer image;
	bool is_png;
	/* When it came, in milliseconds since 1970. */
	uint64_t time_ms;
};

/* Set `max_size`, and leave the rest zero. */
struct frame_list {
	uint64_t max_size;
	/* Oldest first. */
	struct frame *items;
	size_t count;
	uint64_t size;
	/* How many frames have had to make room. */
	uint64_t dropped;
};

/* Takes over the frame's image. The oldest frames make room for it. */
void frame_list_add(struct frame_list *frames, struct frame frame, bool replaces_last);

/* Writes a tar archive, in which a frame is called NUMBER-TIME.png or NUMBER-TIME.jpg. Returns a
 * negative errno on failure. */
int frame_list_write(const struct frame_list *frames, int fd);

void frame_list_free(struct frame_list *frames);

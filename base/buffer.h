/* A growing run of bytes, always followed by a NUL once anything was added. Starts as {0}. */
#pragma once

#include "base/mem.h"

struct buffer {
	char *data;
	size_t length;
	size_t capacity;
};

#define AUTO_BUFFER AUTO(buffer_free)

/* Room for `size` more bytes. The caller writes there and then calls buffer_commit. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);

/* Removes the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);

/* The contents as a string, which is empty for a new buffer. */
const char *buffer_text(const struct buffer *buffer);

/* Hands the contents to the caller and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

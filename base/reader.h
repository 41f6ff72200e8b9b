/* Reads hostile bytes within bounds. A read past the end gives zeros and sets `failed`, which stays
 * set, so a parser checks it once at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader {
	const uint8_t *at;
	size_t left;
	bool failed;
};

struct reader reader_of(const void *data, size_t size);

/* A big-endian number of up to four bytes. */
uint32_t reader_number(struct reader *reader, size_t size);

/* The next `size` bytes, as a reader of their own. */
struct reader reader_take(struct reader *reader, size_t size);

/* The same, for bytes that follow their length. */
struct reader reader_take_counted(struct reader *reader, size_t length_size);

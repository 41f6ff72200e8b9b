/* What each fuzz target has. Its first comment names the files that it is meant to cover. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* `input` is a copy, with a NUL after it. */
#define FUZZ(input) \
	static void fuzz(struct buffer *(input)); \
	int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) \
	{ \
		AUTO_BUFFER struct buffer copy = {0}; \
		json_setup(); \
		buffer_add(&copy, data, size); \
		fuzz(&copy); \
		return 0; \
	} \
	static void fuzz(struct buffer *(input))

#define REQUIRE(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition); \
			abort(); \
		} \
	} while (0)

#define IGNORED (&(struct error){0})

/* A copy with no byte to spare, so that the sanitizer sees any read past its end. */
static inline void *fuzz_exact(const struct buffer *input)
{
	return memcpy(mem_alloc(input->length), buffer_text(input), input->length);
}

/* A size of piece that changes with the input. */
static inline size_t fuzz_step(const struct buffer *input)
{
	return input->length % 7 + 1;
}

static inline bool fuzz_same(const struct buffer *one, const struct buffer *other)
{
	return one->length == other->length &&
	       memcmp(buffer_text(one), buffer_text(other), one->length) == 0;
}

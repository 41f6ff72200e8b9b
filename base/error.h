/* An error is an errno and a sentence: what failed, why, and what to do. Functions fill one in and
 * return the negative errno; the top level reports it once. */
#pragma once

#include "base/mem.h"

#include <errno.h>

struct error {
	int code;
	char text[1536];
};

/* A `code` of zero takes errno and appends its description. */
PRINTF_LIKE(3, 4) void error_fill(struct error *err, int code, const char *format, ...);
PRINTF_LIKE(2, 3) void error_prepend(struct error *err, const char *format, ...);
PRINTF_LIKE(2, 3) void error_append(struct error *err, const char *format, ...);

static inline int error_result(const struct error *err)
{
	return err->code > 0 && err->code < 4096 ? -err->code : -EIO;
}

/* Each of these evaluates to the negative errno. */
#define error_set(err, code, ...) (error_fill(err, code, __VA_ARGS__), error_result(err))
#define error_invalid(err, ...) error_set(err, EINVAL, __VA_ARGS__)
#define error_system(err, ...) error_set(err, 0, __VA_ARGS__)
#define error_context(err, ...) (error_prepend(err, __VA_ARGS__), error_result(err))
#define error_remedy(err, ...) (error_append(err, __VA_ARGS__), error_result(err))

/* Returns from the calling function if `call` gives a negative errno. */
#define TRY(call) \
	do { \
		int try_result = (call); \
		if (try_result < 0) \
			return try_result; \
	} while (0)

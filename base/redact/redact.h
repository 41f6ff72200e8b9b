/* Removes secrets from text: those with a known shape, given values, and what the profile's own
 * patterns match. A stream gives the same output however its input is cut. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <stdatomic.h>

#define REDACT_MARK "[REDACTED]"

enum { REDACT_SHORTEST_VALUE = 4 };

struct redactor {
	/* For each byte and each of a secret's first eight positions, the kinds that it could be.
	 */
	uint64_t starts[256];
	struct list values;
	size_t *value_sizes;
	struct pcre2_real_code_8 **patterns;
	size_t pattern_count;
	/* Of all its streams, which may be in different threads. */
	atomic_ulong count;
};

#define AUTO_REDACTOR AUTO(redactor_free)

/* `settings` has the lists "values" and "patterns", and the flag "values_only"; it may be NULL. */
int redactor_load(struct redactor *redactor, const cJSON *settings, struct error *err);
void redactor_free(struct redactor *redactor);

/* Starts as {redactor}. */
struct redact_stream {
	struct redactor *redactor;
	/* A little of what has been passed on, and all that has not. */
	struct buffer text;
	size_t resume, passed;
	/* The state of the line's quotes at one position. */
	struct redact_quotes {
		size_t at;
		bool open, escaped;
	} quotes;
	/* The text is known not to be JSON. */
	bool plain;
};

/* Appends to `out` all that can no longer be part of a secret; with `final`, everything. */
void redact_feed(struct redact_stream *stream, const void *data, size_t size, bool final,
                 struct buffer *out);
void redact_stream_free(struct redact_stream *stream);

char *redact_text(struct redactor *redactor, const char *text);

/* Redacts each key, string and number in place, and the value that follows a password's name. */
void redact_json(struct redactor *redactor, cJSON *value);

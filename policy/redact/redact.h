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
	/* NULL if only declared secrets are looked for. */
	struct shape_patterns *shapes;
	struct list values;
	size_t *value_sizes;
	struct pcre2_real_code_8 **patterns;
	size_t pattern_count;
	/* Of all its streams, which may be in different threads. */
	atomic_ulong count;
};

#define AUTO_REDACTOR AUTO(redactor_free)

/* `settings` may be NULL. Its lists "values" and "patterns" are what the caller has declared. Its
 * "guessed_values", and the known shapes, are guesses. */
int redactor_load(struct redactor *redactor, const cJSON *settings, struct error *err);

/* The same without the guesses, for bytes that are data. */
int redactor_load_declared(struct redactor *redactor, const cJSON *settings, struct error *err);

/* Whether redactor_load_declared has found nothing to look for. */
bool redactor_is_empty(const struct redactor *redactor);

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
	/* How many marks it has put out. */
	uint64_t count;
	/* The text is known not to be JSON. */
	bool plain;
};

/* Appends to `out` all that can no longer be part of a secret; with `final`, everything. */
void redact_feed(struct redact_stream *stream, const void *data, size_t size, bool final,
                 struct buffer *out);
void redact_stream_free(struct redact_stream *stream);

char *redact_text(struct redactor *redactor, const char *text);

/* Redacts the value of each member, and keeps the names, which are Paddock's own. */
void redact_fields(struct redactor *redactor, cJSON *object);

/* Redacts each key, string and number in place, and the value that follows a password's name. */
void redact_json(struct redactor *redactor, cJSON *value);

/* Replaces secrets in text with [REDACTED]. A redactor looks for three things: values that the
 * caller has declared, in several encodings; the profile's own PCRE2 patterns; and secrets with a
 * known shape, such as API keys and card numbers (shapes.h).
 *
 * Text comes in pieces. scan.h finds the secrets in what has come so far, and a stream holds back
 * only the bytes that could still turn out to be part of one. So a stream gives the same output
 * however its input is split. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <stdatomic.h>

#define REDACT_MARK "[REDACTED]"

enum { REDACT_SHORTEST_VALUE = 4 };

struct redactor {
	/* scan.c's prefilter: by byte, the kinds of secret that may have it at places 0 to 7. */
	uint64_t starts[256];
	/* NULL if only declared secrets are looked for. */
	struct shape_patterns *shapes;
	struct list values;
	size_t *value_sizes;
	struct pcre2_real_code_8 **patterns;
	size_t pattern_count;
	/* Secrets removed by all its streams, which may be in different threads. */
	atomic_ulong count;
};

#define AUTO_REDACTOR AUTO(redactor_free)

/* `settings` may be NULL. Its lists "values" and "patterns" are what the caller has declared. Its
 * "guessed_values", and the known shapes, are guesses. */
int redactor_load(struct redactor *redactor, const cJSON *settings, struct error *err);

/* Like redactor_load without the guesses, for data that a wrong guess would corrupt. */
int redactor_load_declared(struct redactor *redactor, const cJSON *settings, struct error *err);

/* Whether redactor_load_declared has found nothing to look for. */
bool redactor_is_empty(const struct redactor *redactor);

void redactor_free(struct redactor *redactor);

/* Initialise `redactor`, and leave the rest zero. */
struct redact_stream {
	struct redactor *redactor;
	/* A little of what has been passed on, and all that has not. */
	struct buffer text;
	/* Offsets in `text`: of the next scan, and of the first byte not yet passed on. */
	size_t resume, passed;
	/* Whether offset `at` is inside double quotes on its line, and follows a backslash. */
	struct redact_quotes {
		size_t at;
		bool open, escaped;
	} quotes;
	/* How many secrets this stream has removed. */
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

/* Redacts each name, string and number in place, and the value after a password's name. */
void redact_json(struct redactor *redactor, cJSON *value);

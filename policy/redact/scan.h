/* Finds what must be removed from the text of a stream. */
#pragma once

#include "policy/redact/redact.h"
#include "policy/redact/shapes.h"

struct finding {
	/* Where a later scan must start in order to find this secret again. */
	size_t origin;
	size_t start, end;
	const char *quote;
};

struct scan {
	/* Sorted by start. */
	struct finding *findings;
	size_t count;
	/* The first byte that may yet have to be removed, and where to start the next scan. */
	size_t undecided, resume;
};

/* Fills the redactor's prefilter, once its values are loaded. */
void scan_prepare(struct redactor *redactor, bool with_shapes);

struct scan scan_text(const struct redact_stream *stream, bool final);

/* Brings `quotes` forward to a later position of `text`. */
void scan_quotes(struct redact_quotes *quotes, const char *text, size_t to);

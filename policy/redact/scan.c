#include "policy/redact/scan.h"

#include <stdlib.h>
#include <string.h>

enum { START_SIZE = 8, FIRST_VALUE_KIND = 4, VALUE_KINDS = 4, LONG_MATCH = 256 };

#define DIGITS "0123456789"

/* The bytes that may stand at each of a shape's first eight positions; NULL for any. */
static const struct {
	shape_matcher *match;
	const char *start[START_SIZE];
} shapes[FIRST_VALUE_KIND] = {
	{shape_api_key, {"s", "k", "-"}},
	{shape_bearer_token, {"bB", "eE", "aA", "rR", "eE", "rR"}},
	{shape_password, {"pP", "aA", "sS", "sS", "wWpP"}},
	{shape_card_number,
         {"23456", DIGITS, DIGITS, DIGITS, "0123456789 -", DIGITS, DIGITS, DIGITS}},
};

static uint64_t bit_of(size_t kind, size_t position)
{
	return UINT64_C(1) << (8 * position + kind);
}

static void allow_bytes(struct redactor *redactor, const char *bytes, uint64_t bit)
{
	for (size_t byte = 0; !bytes && byte < COUNT_OF(redactor->starts); byte++)
		redactor->starts[byte] |= bit;
	for (; bytes && *bytes; bytes++)
		redactor->starts[(uint8_t)*bytes] |= bit;
}

void scan_prepare(struct redactor *redactor, bool with_shapes)
{
	for (size_t at = 0; at < START_SIZE; at++) {
		for (size_t kind = 0; with_shapes && kind < COUNT_OF(shapes); kind++)
			allow_bytes(redactor, shapes[kind].start[at], bit_of(kind, at));
		for (size_t i = 0; i < redactor->values.count; i++)
			allow_bytes(redactor,
			            at < redactor->value_sizes[i]
			                    ? (char[]){redactor->values.items[i][at], 0}
			                    : NULL,
			            bit_of(FIRST_VALUE_KIND + i % VALUE_KINDS, at));
	}
}

void scan_quotes(struct redact_quotes *quotes, const char *text, size_t to)
{
	if (to <= quotes->at)
		return;
	const char *newline = memrchr(text + quotes->at, '\n', to - quotes->at);
	if (newline)
		*quotes = (struct redact_quotes){(size_t)(newline - text) + 1};
	for (; quotes->at < to; quotes->at++) {
		quotes->open ^= text[quotes->at] == '"' && !quotes->escaped;
		quotes->escaped = text[quotes->at] == '\\' && !quotes->escaped;
	}
}

static void add_result(struct scan *scan, size_t origin, struct shape shape)
{
	if (shape.status == SHAPE_UNDECIDED) {
		scan->undecided = shape.start < scan->undecided ? shape.start : scan->undecided;
		scan->resume = origin < scan->resume ? origin : scan->resume;
	} else if (shape.status == SHAPE_FOUND) {
		/* The array doubles whenever its length reaches a power of two. */
		if (!(scan->count & (scan->count - 1)))
			scan->findings = mem_resize(scan->findings, scan->count * 2 + 1,
			                            sizeof *scan->findings);
		scan->findings[scan->count++] = (struct finding){.origin = origin,
		                                                 .start = shape.start,
		                                                 .end = shape.end,
		                                                 .quote = shape.quote};
	}
}

static void try_values(const struct redactor *redactor, const struct shape_input *input, size_t at,
                       struct scan *scan)
{
	for (size_t i = 0; i < redactor->values.count; i++) {
		size_t size = redactor->value_sizes[i], left = input->size - at;
		if ((size <= left || !input->final) &&
		    memcmp(input->text + at, redactor->values.items[i],
		           size < left ? size : left) == 0)
			add_result(scan, at,
			           (struct shape){.status = size <= left ? SHAPE_FOUND
			                                                 : SHAPE_UNDECIDED,
			                          .start = at,
			                          .end = at + size});
	}
}

struct scanner {
	const struct redactor *redactor;
	struct shape_input input;
	struct redact_quotes quotes;
	/* Where each shape's last long match ended. Retrying inside one is quadratic. */
	size_t matched_to[COUNT_OF(shapes)];
};

static void try_kinds(struct scanner *scanner, size_t at, uint64_t kinds, struct scan *scan)
{
	for (size_t kind = 0; kind < COUNT_OF(shapes); kind++) {
		if (!(kinds & bit_of(kind, 0)) || at < scanner->matched_to[kind])
			continue;
		scan_quotes(&scanner->quotes, scanner->input.text, at);
		scanner->input.quoted = scanner->quotes.open;
		struct shape shape = shapes[kind].match(&scanner->input, at);
		if (shape.status != SHAPE_NONE && shape.end > at + LONG_MATCH)
			scanner->matched_to[kind] = shape.end;
		add_result(scan, at, shape);
	}
	if (kinds >> FIRST_VALUE_KIND)
		try_values(scanner->redactor, &scanner->input, at, scan);
}

/* Shift-and (bitap) prefilter: byte N of `state` has the kinds whose first N + 1 bytes match. */
static void scan_starts(struct scanner *scanner, size_t from, struct scan *scan)
{
	const uint64_t *starts = scanner->redactor->starts;
	const uint8_t *text = (const uint8_t *)scanner->input.text;
	size_t size = scanner->input.size;
	uint64_t state = 0;
	for (size_t at = from; at < size; at++) {
		state = (state << 8 | UINT8_MAX) & starts[text[at]];
		if (__builtin_expect(state >> 56 != 0, 0))
			try_kinds(scanner, at + 1 - START_SIZE, state >> 56, scan);
	}
	for (size_t length = START_SIZE - 1; length > 0; length--) {
		uint64_t kinds = state >> 8 * (length - 1) & UINT8_MAX;
		if (kinds)
			try_kinds(scanner, size - length, kinds, scan);
	}
}

/* If PCRE2 hits a limit, or a partial match grows too long, the rest of the text is removed. */
static void scan_pattern(const pcre2_code *pattern, const struct shape_input *input, size_t at,
                         struct scan *scan)
{
	pcre2_match_data *match = input->match;
	const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
	while (at < input->size) {
		int status = pcre2_match(pattern, (PCRE2_SPTR)input->text, input->size, at,
		                         PCRE2_NOTEMPTY | (input->final ? 0 : PCRE2_PARTIAL_HARD),
		                         match, NULL);
		if (status == PCRE2_ERROR_NOMATCH)
			break;
		bool partial = status == PCRE2_ERROR_PARTIAL;
		size_t origin = status >= 0 || partial ? pcre2_get_startchar(match) : at;
		struct shape shape = {.status = SHAPE_FOUND, .start = origin, .end = input->size};
		if (status >= 0) {
			shape.start = span[0];
			shape.end = span[1];
		} else if (partial && input->size - origin < SHAPE_MAX_LENGTH) {
			shape.status = SHAPE_UNDECIDED;
		}
		add_result(scan, origin, shape);
		at = shape.end > at ? shape.end : at + 1;
	}
}

static int by_start(const void *one, const void *other)
{
	const struct finding *a = one, *b = other;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	/* A finding that needs quotes comes first, so that its replacement is the one used. */
	return (a->quote == NULL) - (b->quote == NULL);
}

struct scan scan_text(const struct redact_stream *stream, bool final)
{
	const struct redactor *redactor = stream->redactor;
	struct scanner scanner = {.redactor = redactor,
	                          .input = {.patterns = redactor->shapes,
	                                    .match = mem_check(pcre2_match_data_create(2, NULL)),
	                                    .text = buffer_text(&stream->text),
	                                    .size = stream->text.length,
	                                    .final = final},
	                          .quotes = stream->quotes};
	struct scan scan = {.undecided = stream->text.length, .resume = stream->text.length};
	scan_starts(&scanner, stream->resume, &scan);
	for (size_t i = 0; i < redactor->pattern_count; i++)
		scan_pattern(redactor->patterns[i], &scanner.input, stream->resume, &scan);
	pcre2_match_data_free(scanner.input.match);
	if (scan.count > 1)
		qsort(scan.findings, scan.count, sizeof *scan.findings, by_start);
	return scan;
}

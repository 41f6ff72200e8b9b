#include "policy/redact/scan.h"

#include <stdlib.h>
#include <string.h>

/* How much of what has been passed on stays, for a pattern or shape that looks behind. */
enum { CONTEXT = 256 };

/* A number that stands where JSON has a value must be replaced by a string. */
static bool is_json_number(const struct redact_stream *stream, struct redact_quotes *quotes,
                           const struct finding *finding)
{
	const char *text = stream->text.data;
	if (stream->plain ||
	    strspn(text + finding->start, "0123456789") < finding->end - finding->start)
		return false;
	scan_quotes(quotes, text, finding->start);
	size_t at = finding->start;
	while (at && finding->start - at < CONTEXT / 2 &&
	       (text[at - 1] == ' ' || text[at - 1] == '\t'))
		at--;
	return !quotes->open && (!at || (text[at - 1] && strchr(":[,\n", text[at - 1])));
}

static void pass_on(struct redact_stream *stream, size_t to, struct buffer *out)
{
	if (to <= stream->passed)
		return;
	buffer_add(out, stream->text.data + stream->passed, to - stream->passed);
	stream->passed = to;
}

/* Findings that overlap become one mark, as does a secret that a later scan finds again. */
static void remove_finding(struct redact_stream *stream, struct redact_quotes *quotes,
                           const struct finding *finding, struct buffer *out)
{
	if (finding->start >= stream->passed) {
		const char *quote = finding->quote;
		if (!quote)
			quote = is_json_number(stream, quotes, finding) ? "\"" : "";
		pass_on(stream, finding->start, out);
		buffer_add_text(out, quote);
		buffer_add_text(out, REDACT_MARK);
		buffer_add_text(out, quote);
		stream->count++;
		stream->redactor->count++;
	}
	stream->passed = finding->end > stream->passed ? finding->end : stream->passed;
}

static void forget_old_text(struct redact_stream *stream)
{
	size_t needed = stream->resume < stream->passed ? stream->resume : stream->passed;
	size_t old = needed > CONTEXT ? needed - CONTEXT : 0;
	scan_quotes(&stream->quotes, stream->text.data, needed);
	buffer_consume(&stream->text, old);
	stream->resume -= old;
	stream->passed -= old;
	stream->quotes.at -= old;
}

void redact_feed(struct redact_stream *stream, const void *data, size_t size, bool final,
                 struct buffer *out)
{
	buffer_add(&stream->text, data, size);
	struct scan scan = scan_text(stream, final);
	struct redact_quotes quotes = stream->quotes;
	for (size_t i = 0; i < scan.count; i++) {
		const struct finding *finding = &scan.findings[i];
		if (finding->start < scan.undecided)
			remove_finding(stream, &quotes, finding, out);
		else if (finding->origin < scan.resume)
			scan.resume = finding->origin;
	}
	pass_on(stream, scan.undecided, out);
	free(scan.findings);
	stream->resume = scan.resume;
	forget_old_text(stream);
}

void redact_stream_free(struct redact_stream *stream)
{
	buffer_free(&stream->text);
}

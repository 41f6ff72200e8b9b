#include "gate/wire/sse.h"

#include "base/text.h"

#include <string.h>

/* A line ends in CR, LF or both. The LF of a pair is passed over. */
static void end_line(struct sse *sse, size_t end)
{
	const char *line = buffer_text(&sse->text) + sse->line_start;
	size_t length = end - sse->line_start, name = strlen("data:");
	if (text_starts_with(line, "\xef\xbb\xbf"
	                           "data:"))
		name += 3;
	if (length >= name &&
	    strncmp(line + name - strlen("data:"), "data:", strlen("data:")) == 0) {
		buffer_add(&sse->data, line + name, length - name);
		buffer_add_text(&sse->data, "\n");
	}
	sse->complete = !length;
	sse->line_start = sse->text.length;
}

static void restart(struct sse *sse)
{
	if (!sse->complete)
		return;
	buffer_consume(&sse->text, sse->text.length);
	buffer_consume(&sse->data, sse->data.length);
	sse->line_start = 0;
	sse->complete = false;
}

size_t sse_feed(struct sse *sse, const char *bytes, size_t size)
{
	restart(sse);
	size_t at = 0;
	while (at < size && !sse->complete) {
		size_t length = 0, held = sse->text.length;
		while (at + length < size && bytes[at + length] != '\n' &&
		       bytes[at + length] != '\r')
			length++;
		size_t ending = at + length == size ? 0
		                                    : 1U + (bytes[at + length] == '\r' &&
		                                            at + length + 1 < size &&
		                                            bytes[at + length + 1] == '\n');
		bool second_half =
			!length && bytes[at] == '\n' && held && sse->text.data[held - 1] == '\r';
		buffer_add(&sse->text, bytes + at, length + ending);
		at += length + ending;
		if (second_half)
			sse->line_start++;
		else if (ending)
			end_line(sse, held + length);
	}
	return at;
}

void sse_finish(struct sse *sse)
{
	restart(sse);
	end_line(sse, sse->text.length);
	sse->complete = true;
}

void sse_free(struct sse *sse)
{
	buffer_free(&sse->text);
	buffer_free(&sse->data);
}

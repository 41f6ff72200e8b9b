#include "helpers/recorder/output.h"

#include "base/fd.h"
#include "base/text.h"

static int write_and_empty(int to, struct buffer *text)
{
	int result = fd_write_all(to, text->data, text->length);
	buffer_consume(text, text->length);
	return result;
}

/* Appends the fully redacted text to `out`, and logs it. */
static void redact_fully(struct output *output, const char *data, size_t size, struct buffer *out)
{
	size_t held = out->length;
	redact_feed(&output->full, data, size, !size, out);
	output->hidden_from_log = output->full.count;
	if (output->log)
		log_writer_add(output->log, buffer_text(out) + held, out->length - held);
}

int output_pass(struct output *output, const char *data, size_t size, int to)
{
	struct buffer *pending = &output->pending;
	if (output->redaction != REDACT_ALL && output->log) {
		redact_fully(output, data, size, &output->logged);
		buffer_consume(&output->logged, output->logged.length);
	}
	if (output->redaction == REDACT_ALL) {
		redact_fully(output, data, size, pending);
		output->hidden_from_caller = output->full.count;
	} else if (output->redaction == REDACT_DECLARED &&
	           !redactor_is_empty(output->declared.redactor)) {
		redact_feed(&output->declared, data, size, !size, pending);
		output->hidden_from_caller = output->declared.count;
	} else if (output->defuses) {
		buffer_add(pending, data, size);
	} else {
		return fd_write_all(to, data, size);
	}
	if (output->defuses)
		text_defuse(pending, !size, &output->defused);
	return write_and_empty(to, output->defuses ? &output->defused : pending);
}

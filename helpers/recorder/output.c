#include "helpers/recorder/output.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/thread.h"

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

/* Returns false if the bytes go out as they are. Otherwise what is ready is in `pending`. */
static bool redact(struct output *output, const char *data, size_t size)
{
	HOLD(&output->lock);
	struct buffer *pending = &output->pending;
	if (output->redaction != REDACT_ALL && output->log) {
		redact_fully(output, data, size, &output->logged);
		buffer_consume(&output->logged, output->logged.length);
	}
	if (output->redaction == REDACT_ALL) {
		redact_fully(output, data, size, pending);
		output->hidden_from_caller = output->full.count;
		return true;
	}
	if (output->redaction != REDACT_DECLARED || redactor_is_empty(output->declared.redactor))
		return false;
	redact_feed(&output->declared, data, size, !size, pending);
	output->hidden_from_caller = output->declared.count;
	return true;
}

int output_pass(struct output *output, const char *data, size_t size, int to)
{
	bool is_pending = redact(output, data, size);
	if (!output->defuses)
		return is_pending ? write_and_empty(to, &output->pending)
		                  : fd_write_all(to, data, size);
	if (!is_pending)
		buffer_add(&output->pending, data, size);
	text_defuse(&output->pending, !size, &output->defused);
	return write_and_empty(to, &output->defused);
}

void output_free(struct output *output)
{
	redact_stream_free(&output->full);
	redact_stream_free(&output->declared);
	buffer_free(&output->logged);
	buffer_free(&output->pending);
	buffer_free(&output->defused);
}

#include "supervisor/recorder/output.h"

#include "base/confine.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"

#include <string.h>

static void write_log(struct output_log *log, const char *data, size_t size)
{
	static const char full[] = "\n[paddock: the log has reached its limit]\n";
	uint64_t before = atomic_fetch_add(&log->offered, size);
	if (before > log->size)
		return;
	bool overflows = size > log->size - before;
	if (fd_write_all(log->fd, data, overflows ? log->size - before : size) < 0 ||
	    (overflows && fd_write_all(log->fd, full, strlen(full)) < 0)) {
		struct error err;
		error_fill(&err, 0, "cannot write to output.log");
		message_fail(HELPER_CHANNEL, &err);
	}
	if (overflows)
		report_message(&(struct message){MESSAGE_LIMIT});
}

static int write_and_empty(int to, struct buffer *text)
{
	int result = fd_write_all(to, text->data, text->length);
	buffer_consume(text, text->length);
	return result;
}

int output_pass(struct output *output, const char *data, size_t size, int to)
{
	struct buffer *clean = &output->clean;
	size_t held = clean->length;
	redact_feed(&output->redaction, data, size, !size, clean);
	write_log(output->log, buffer_text(clean) + held, clean->length - held);
	if (output->raw) {
		buffer_consume(clean, clean->length);
		return fd_write_all(to, data, size);
	}
	if (output->defuses)
		text_defuse(clean, !size, &output->defused);
	return write_and_empty(to, output->defuses ? &output->defused : clean);
}

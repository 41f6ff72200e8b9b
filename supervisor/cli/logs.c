#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/record/events.h"
#include "supervisor/say.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK = 65536, FOLLOW_MS = 100 };

static const struct option logs_options[] = {
	{"follow", 'f', NULL, "Go on until the run ends"},
	{"events", 0, NULL, "Print the events, not the output"},
	{"json", 0, NULL, "Print the events as they are stored, one JSON object a line"},
	{0},
};

/* Moves what it can from `text` to `out`. */
typedef void printer(struct buffer *text, bool final, struct buffer *out);

static void print_as_is(struct buffer *text, bool final, struct buffer *out)
{
	(void) final;
	buffer_add(out, text->data, text->length);
	buffer_consume(text, text->length);
}

static void print_event(const char *line, size_t length, struct buffer *out)
{
	static const char *const left_out[] = {"time", "type", "run_id", "previous", "profile"};
	AUTO_JSON cJSON *event = cJSON_ParseWithLength(line, length);
	AUTO_FREE char *head = mem_format("%s  %-11s", json_text(event, "time", "?"),
	                                  json_text(event, "type", "?"));
	for (size_t i = 0; i < COUNT_OF(left_out); i++)
		cJSON_DeleteItemFromObjectCaseSensitive(event, left_out[i]);
	AUTO_FREE char *fields = show_plainly(event);
	AUTO_FREE char *whole = mem_format("%s %s", head, fields);
	AUTO_FREE char *safe = text_escape(whole);
	buffer_format(out, "%s\n", safe);
}

static void print_events(struct buffer *text, bool final, struct buffer *out)
{
	(void) final;
	const char *line = buffer_text(text);
	for (const char *end; (end = strchr(line, '\n')); line = end + 1)
		print_event(line, (size_t)(end - line), out);
	buffer_consume(text, (size_t)(line - buffer_text(text)));
}

static bool still_runs(const struct record *record, const struct arguments *arguments)
{
	struct error ignored;
	AUTO_RECORD struct record swept = RECORD_NONE;
	return show_open(arguments, &swept, &ignored) == 0 && show_is_running(record);
}

static int perform(const struct arguments *arguments)
{
	struct error err;

	AUTO_RECORD struct record record = RECORD_NONE;
	if (show_open(arguments, &record, &err) < 0)
		return say_error(&err);
	bool json = options_get(arguments, "json"),
	     events = json || options_get(arguments, "events");
	printer *print = events && !json                  ? print_events
	                 : !json && isatty(STDOUT_FILENO) ? text_defuse
	                                                  : print_as_is;
	AUTO_CLOSE int fd = -1;
	AUTO_BUFFER struct buffer text = {0};
	AUTO_BUFFER struct buffer out = {0};
	for (bool last = false; !last;) {
		last = !options_get(arguments, "follow") || !still_runs(&record, arguments);
		if (fd < 0)
			fd = openat(record.dir, events ? EVENTS_FILE : EVENTS_OUTPUT_FILE,
			            O_RDONLY | O_CLOEXEC);
		for (ssize_t size = 1; size > 0; buffer_consume(&out, out.length)) {
			size = read(fd, buffer_reserve(&text, CHUNK), CHUNK);
			buffer_commit(&text, size > 0 ? (size_t)size : 0);
			print(&text, last && size <= 0, &out);
			if (fwrite(buffer_text(&out), 1, out.length, stdout) < out.length ||
			    fflush(stdout) != 0)
				return EXIT_REFUSED;
		}
		clock_sleep_ms(last ? 0 : FOLLOW_MS);
	}
	return 0;
}

const struct command command_logs = {
	.name = "logs",
	.for_submitters = true,
	.usage = "[-f] [--events | --json] ID",
	.summary = "Print a run's output or events",
	.options = logs_options,
	.perform = perform,
	.least_operands = 1,
	.most_operands = 1,
};

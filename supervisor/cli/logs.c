#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/record/events.h"
#include "supervisor/record/log.h"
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
	{"attempt", 0, "N", "Show this attempt, not the last"},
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

struct printing {
	printer *print;
	/* What has been read and not yet printed. */
	struct buffer text;
};

static int flush(struct printing *printing, bool final, struct error *err)
{
	AUTO_BUFFER struct buffer out = {0};
	printing->print(&printing->text, final, &out);
	if (fd_write_all(STDOUT_FILENO, out.data, out.length) < 0)
		return error_system(err, "cannot write to standard output");
	return 0;
}

static int print_rest(struct printing *printing, int fd, struct error *err)
{
	for (ssize_t size; (size = read(fd, buffer_reserve(&printing->text, CHUNK), CHUNK));) {
		if (size < 0)
			return error_system(err, "cannot read the record");
		buffer_commit(&printing->text, (size_t)size);
		TRY(flush(printing, false, err));
	}
	return 0;
}

static int print_file(const struct arguments *arguments, const struct record *record,
                      const char *name, struct printing *printing, struct error *err)
{
	AUTO_CLOSE int fd = -1;
	AUTO_BUFFER struct buffer tail = {0};
	for (bool last = false; !last; clock_sleep_ms(last ? 0 : FOLLOW_MS)) {
		last = !options_get(arguments, "follow") || !still_runs(record, arguments);
		if (last && strcmp(name, LOG_FILE) == 0)
			TRY(log_read_tail(record->dir, &tail, err));
		/* A run that has only just begun, or that crashed then, has no such file. */
		if (fd < 0 && (fd = openat(record->dir, name, O_RDONLY | O_CLOEXEC)) < 0 &&
		    errno != ENOENT)
			return error_system(err, "cannot open %s/%s", record->path, name);
		if (fd >= 0)
			TRY(print_rest(printing, fd, err));
	}
	/* If the run has ended meanwhile, its tail has moved to the end of the log. */
	if (tail.length && file_exists(record->dir, LOG_TAIL_FILE))
		buffer_add(&printing->text, tail.data, tail.length);
	else if (tail.length)
		TRY(print_rest(printing, fd, err));
	return flush(printing, true, err);
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	AUTO_RECORD struct record record = RECORD_NONE;
	if (show_open(arguments, &record, &err) < 0)
		return say_error(&err);
	bool json = options_get(arguments, "json"),
	     events = json || options_get(arguments, "events");
	struct printing printing = {events && !json                  ? print_events
	                            : !json && isatty(STDOUT_FILENO) ? text_defuse
	                                                             : print_as_is};
	int result =
		print_file(arguments, &record, events ? EVENTS_FILE : LOG_FILE, &printing, &err);
	buffer_free(&printing.text);
	return result < 0 ? say_error(&err) : 0;
}

const struct command command_logs = {
	.name = "logs",
	.for_submitters = true,
	.usage = "[-f] [--events | --json] [--attempt N] ID",
	.summary = "Print a run's output or events",
	.options = logs_options,
	.perform = perform,
	.min_operands = 1,
	.max_operands = 1,
};

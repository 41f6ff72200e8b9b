#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/record/events.h"
#include "supervisor/record/log.h"
#include "supervisor/record/parser.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 65536, FOLLOW_MS = 100 };

static const struct option logs_options[] = {
	{"follow", 'f', NULL, "Keep printing until the run ends"},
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

/* A run's supervisor holds a lock on its folder. */
static bool still_runs(const struct record *record)
{
	if (flock(record->dir, LOCK_SH | LOCK_NB) < 0)
		return errno == EWOULDBLOCK;
	flock(record->dir, LOCK_UN);
	return false;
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

/* A run that has only just begun, or that crashed then, has no such file; `*fd` then stays -1. */
static int open_file(const struct record *record, const char *name, bool waits, int *fd,
                     struct error *err)
{
	while ((*fd = openat(record->dir, name, O_RDONLY | O_CLOEXEC)) < 0 && errno == ENOENT &&
	       waits && show_is_running(record) && still_runs(record))
		clock_sleep_ms(FOLLOW_MS);
	if (*fd < 0 && (*fd = openat(record->dir, name, O_RDONLY | O_CLOEXEC)) < 0 &&
	    errno != ENOENT)
		return error_system(err, "cannot open %s/%s", record->path, name);
	return 0;
}

static int print_tail(struct printing *printing, const struct log_files *files, struct error *err)
{
	AUTO_BUFFER struct buffer tail = {0};
	struct stat status;
	TRY(log_read_tail(files->tail, &tail, err));
	TRY(print_rest(printing, files->head, err));
	if (fstat(files->tail, &status) < 0)
		return error_system(err, "cannot read " LOG_TAIL_FILE);
	/* If the run has ended meanwhile, its tail has moved to the end of the log. */
	if (!status.st_nlink)
		return print_rest(printing, files->head, err);
	buffer_add(&printing->text, tail.data, tail.length);
	return 0;
}

/* The files hold a payload's bytes, so they are opened as root and read without it. */
static int print_file(const struct record *record, bool events, bool follows,
                      struct printing *printing, struct error *err)
{
	AUTO(log_close) struct log_files files = LOG_FILES_NONE;
	TRY(open_file(record, events ? EVENTS_FILE : LOG_FILE, follows, &files.head, err));
	if (!events)
		TRY(open_file(record, LOG_TAIL_FILE, follows, &files.tail, err));
	parser_stop();
	TRY(credentials_drop(CREDENTIALS_NOBODY, err));
	if (files.head < 0)
		return 0;
	for (; follows && still_runs(record); clock_sleep_ms(FOLLOW_MS))
		TRY(print_rest(printing, files.head, err));
	TRY(files.tail < 0 ? print_rest(printing, files.head, err)
	                   : print_tail(printing, &files, err));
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
	int result = print_file(&record, events, options_get(arguments, "follow"), &printing, &err);
	buffer_free(&printing.text);
	return result < 0 ? say_error(&err) : 0;
}

const struct command command_logs = {
	.name = "logs",
	.usage = "[-f] [--events | --json] [--attempt N] ID",
	.summary = "Print a run's output or events",
	.options = logs_options,
	.perform = perform,
	.min_operands = 1,
	.max_operands = 1,
	.for_submitters = true,
};

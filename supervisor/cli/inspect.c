#include "base/fd.h"
#include "base/units.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/rights.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/cli/table.h"
#include "supervisor/record/events.h"
#include "supervisor/watch/launch.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_ALTERED = 1 };

static const struct option inspect_options[] = {
	{"json", 0, NULL, "Print the result as JSON"},
	{"verify", 0, NULL, "Check the chain of events; the status is 1 if it is broken"},
	{"attempt", 0, "N", "Show this attempt, not the last"},
	{"export", 0, "FILE",
         "Write the run as one web page, with its frames; - is standard output"},
	{"identity", 0, "FILE", "The age key with which --export decrypts the frames"},
	{0},
};

static const struct {
	const char *heading;
	const char *path;
	/* One row for each item. */
	bool each;
} rows[] = {
	{"Run", "id"},
	{"Attempt", "attempt"},
	{"Profile", "profile"},
	{"Mode", "mode"},
	{"Isolation", "isolation"},
	{"Accelerator", "accelerator"},
	{"Pool", "pool"},
	{"Image", "image"},
	{"Command", "command"},
	{"Labels", "labels"},
	{"Submitter", "submitter"},
	{"Started", "started"},
	{"Ended", "ended"},
	{"Reason", "reason"},
	{"Detail", "detail"},
	{"Exit code", "exit_code"},
	{"Limits hit", "limits_hit"},
	{"Limits waived", "waived"},
	{"Browser sandbox", "browser_sandbox"},
	{"Reached", "network.allowed", true},
	{"Blocked", "network.blocked", true},
	{"Unreachable", "network.unreachable", true},
	{"Port", "network.published", true},
	{"API", "api"},
	{"Of it, estimated", "estimated"},
	{"Approvals", "approvals"},
	{"Validation", "validation"},
	{"File", "outputs", true},
	{"Published in", "out_dir"},
	{"Debug files in", "debug_dir"},
	{"Recording", "recording"},
	{"Summary", "summary"},
	{"Redactions", "redactions"},
};

static void add_row(struct list *cells, const char *heading, const cJSON *value)
{
	AUTO_FREE char *text = show_plainly(value);
	if (!*text)
		return;
	list_add(cells, heading);
	list_add(cells, text);
}

/* Gives the estimates a row of their own, if there are any. */
static cJSON *with_estimates_apart(const cJSON *stored)
{
	cJSON *result = cJSON_Duplicate(stored, true);
	AUTO_JSON cJSON *estimated =
		cJSON_DetachItemFromObjectCaseSensitive(json_get(result, "api"), "estimated");
	JSON_EACH (figure, estimated)
		if (figure->valuedouble > 0)
			json_set(result, "estimated", cJSON_Duplicate(estimated, true));
	return result;
}

static void print_result(const cJSON *stored, bool running)
{
	AUTO_JSON cJSON *result = with_estimates_apart(stored);
	AUTO_LIST struct list cells = {0};
	size_t background = 0;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		if (!rows[i].each)
			add_row(&cells, rows[i].heading, json_get(result, rows[i].path));
		else
			JSON_EACH (item, json_get(result, rows[i].path)) {
				if (json_flag(item, "background"))
					background++;
				else
					add_row(&cells, rows[i].heading, item);
			}
	}
	if (background) {
		list_add(&cells, "Background");
		list_format(
			&cells,
			"%zu of the browser's own hosts, which no task needs; --json lists them",
			background);
	}
	list_add(&cells, running ? "State" : "Used");
	if (running)
		list_add(&cells, "running");
	else
		list_format(&cells, "%s, %s of CPU, %s of memory",
		            units_time_text(json_count(result, "duration_ms")).text,
		            units_time_text(json_count(result, "usage.cpu_ms")).text,
		            units_size_text(json_count(result, "usage.memory_peak")).text);
	table_print(&cells, 2);
}

static int verify(const struct record *record, const cJSON *result, bool json)
{
	struct error err = {0};
	int count =
		events_verify(record->dir, json_text(result, "reason", NULL) ? result : NULL, &err);
	AUTO_JSON cJSON *report = cJSON_CreateObject();
	json_set_flag(report, "intact", count >= 0);
	json_set_text(report, "detail", err.text);
	if (json)
		show_json(report);
	else if (count >= 0)
		printf("the chain of %d events is intact\n", count);
	else
		say_error(&err);
	return count < 0 ? EXIT_ALTERED : 0;
}

/* The page has the payload's bytes, and its file is one that the caller names. So it is read and
 * written with the caller's rights. */
static int export_page(const struct arguments *arguments, const char *path, struct error *err)
{
	if (options_get(arguments, "json") || options_get(arguments, "verify"))
		return error_invalid(err, "give --export without --json and --verify");
	AUTO_CLOSE int page = fd_from_memory("", 0);
	AUTO_BUFFER struct buffer text = {0};
	if (page < 0)
		return error_system(err, "cannot make a file in memory for the page");
	TRY(watch_launch(arguments, &(struct watch_task){.listener = -1, .output = page}, err));
	TRY(rights_take(caller_owner(), err));
	if (lseek(page, 0, SEEK_SET) < 0 || fd_read_all(page, 4 * GIB, &text) < 0)
		return error_system(err, "cannot read the page");
	AUTO(caller_file_close) struct caller_file file = CALLER_FILE_NONE;
	if (strcmp(path, "-") == 0)
		return fd_write_all(STDOUT_FILENO, text.data, text.length) < 0
		               ? error_system(err, "cannot write to standard output")
		               : 0;
	TRY(caller_check_file(path, err));
	TRY(caller_open_file(path, &file, err));
	file.is_private = true;
	return caller_file_write(&file, buffer_text(&text), err);
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	AUTO_RECORD struct record record = RECORD_NONE;
	const char *page = options_get(arguments, "export");
	if (page)
		return export_page(arguments, page, &err) < 0 ? say_error(&err) : 0;
	if (show_open(arguments, &record, &err) < 0)
		return say_error(&err);
	AUTO_JSON cJSON *result = show_read(&record);
	if (!result) {
		say("%s/" RECORD_RESULT " is damaged", record.path);
		return EXIT_REFUSED;
	}
	if (options_get(arguments, "verify"))
		return verify(&record, result, options_get(arguments, "json"));
	if (options_get(arguments, "json"))
		show_json(result);
	else
		print_result(result, !json_text(result, "reason", NULL));
	return 0;
}

const struct command command_inspect = {
	.name = "inspect",
	.usage = "[--json] [--verify] [--export FILE] [--attempt N] ID",
	.summary = "Show how a run ended, and what it used and published",
	.options = inspect_options,
	.perform = perform,
	.min_operands = 1,
	.max_operands = 1,
	.for_submitters = true,
};

#include "base/file.h"
#include "base/path.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/cli/table.h"
#include "supervisor/control/slot.h"

#include <fcntl.h>
#include <string.h>

enum { COMMAND_SHOWN = 60 };

static const struct option ps_options[] = {
	{"all", 'a', NULL, "List finished runs too"},
	{"label", 0, "KEY=VALUE", "List only the runs with this label"},
	{"json", 0, NULL, "Print one JSON array"},
	{0},
};

static bool has_labels(const cJSON *result, const struct arguments *arguments)
{
	for (const struct given *given = arguments->given;
	     given < arguments->given + arguments->count; given++) {
		if (strcmp(given->option->name, "label") != 0)
			continue;
		const char *equals = strchr(given->value, '=');
		AUTO_FREE char *key = mem_strndup(given->value, strcspn(given->value, "="));
		const char *value = cJSON_GetStringValue(
			cJSON_GetObjectItemCaseSensitive(json_get(result, "labels"), key));
		if (!value || (equals && strcmp(value, equals + 1) != 0))
			return false;
	}
	return true;
}

/* Takes over `result`, which may be NULL. Returns the new entry, if there is one. */
static cJSON *add_run(cJSON *runs, const char *name, cJSON *result,
                      const struct arguments *arguments)
{
	static const char *const copied[] = {"id",      "attempt", "profile", "command",   "labels",
	                                     "started", "ended",   "reason",  "exit_code", NULL};
	AUTO_JSON cJSON *owned = result;
	if (!result || !show_is_visible(arguments, result) || !has_labels(result, arguments))
		return NULL;
	cJSON *run = json_pick(result, copied);
	/* Root needs the record's name to tell two callers' runs apart. */
	if (!arguments->only_of)
		json_set_text(run, "id", name);
	json_set_text(run, "state",
	              json_text(result, "reason", NULL)  ? "ended"
	              : json_flag(result, RECORD_PAUSED) ? "paused"
	                                                 : "running");
	const cJSON *published = json_get(result, "network.published");
	json_set(run, "published",
	         published ? cJSON_Duplicate(published, true) : cJSON_CreateArray());
	cJSON_AddItemToArray(runs, run);
	return run;
}

static void add_live(cJSON *runs, const char *state_dir, const cJSON *notes,
                     const struct arguments *arguments)
{
	const char *name = json_text(notes, "id", "");
	cJSON *running = record_read_running(state_dir, name);
	bool is_starting = !running;
	cJSON *run = add_run(runs, name,
	                     is_starting ? cJSON_Duplicate(json_get(notes, "run"), true) : running,
	                     arguments);
	if (!run)
		return;
	json_set_count(run, "pid", json_count(notes, "pid"));
	if (is_starting)
		json_set_text(run, "state", json_flag(notes, "pooled") ? "pooled" : "starting");
}

static void add_finished(cJSON *runs, const char *state_dir, const struct arguments *arguments)
{
	struct error ignored;
	AUTO_FREE char *path = path_join(state_dir, "runs");
	AUTO_LIST struct list ids = {0};
	file_list(AT_FDCWD, path, &ids);
	for (size_t i = 0; i < ids.count; i++) {
		record_sweep(state_dir, ids.items[i], &ignored);
		add_run(runs, ids.items[i], record_read_result(state_dir, ids.items[i]), arguments);
	}
}

static int by_start(const cJSON *one, const cJSON *other)
{
	return strcmp(json_text(one, "started", ""), json_text(other, "started", ""));
}

static void print_table(const cJSON *runs)
{
	AUTO_LIST struct list cells = list_split("ID STATE STARTED PROFILE LABELS COMMAND", " ");
	size_t columns = cells.count;
	JSON_EACH (run, runs) {
		AUTO_FREE char *command = show_plainly(json_get(run, "command"));
		AUTO_FREE char *labels = show_plainly(json_get(run, "labels"));
		list_add(&cells, json_text(run, "id", ""));
		if (cJSON_IsNumber(json_get(run, "exit_code")))
			list_format(&cells, "%s (%lu)", json_text(run, "reason", ""),
			            json_count(run, "exit_code"));
		else
			list_add(&cells, json_text(run, "reason", json_text(run, "state", "")));
		list_format(&cells, "%.19sZ", json_text(run, "started", ""));
		list_add(&cells, path_name(json_text(run, "profile", "")));
		list_add(&cells, *labels ? labels : "-");
		list_format(&cells, "%.*s%s", COMMAND_SHOWN, *command ? command : "(open)",
		            strlen(command) > COMMAND_SHOWN ? "..." : "");
	}
	table_print(&cells, columns);
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	AUTO_FREE char *state_dir = NULL;
	AUTO(slot_survey_free) struct slot_survey survey = {0};
	if (record_state_dir(false, &state_dir, &err) < 0)
		return say_error(&err);
	if (slot_survey(state_dir, &survey, &err) < 0)
		say_error(&err);
	AUTO_JSON cJSON *runs = cJSON_CreateArray();
	JSON_EACH (notes, survey.live)
		add_live(runs, state_dir, notes, arguments);
	if (options_get(arguments, "all"))
		add_finished(runs, state_dir, arguments);
	json_sort(runs, by_start);
	if (options_get(arguments, "json"))
		show_json(runs);
	else
		print_table(runs);
	return 0;
}

const struct command command_ps = {
	.name = "ps",
	.usage = "[-a] [--label KEY=VALUE] [--json]",
	.summary = "List runs",
	.options = ps_options,
	.perform = perform,
	.for_submitters = true,
};

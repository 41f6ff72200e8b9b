#include "supervisor/cli/command.h"
#include "supervisor/cli/table.h"
#include "supervisor/record/record.h"
#include "supervisor/run/slot.h"
#include "supervisor/say.h"

#include <stdio.h>
#include <string.h>

static const struct option ps_options[] = {
	{"json", 0, NULL, "Print one JSON array"},
	{0},
};

static cJSON *describe(const char *state_dir, const cJSON *notes)
{
	static const char *const copied[] = {"id", "attempt", "profile", "command", "started"};
	AUTO_JSON cJSON *running = record_read_running(state_dir, json_text(notes, "id", ""));
	if (!running)
		return NULL;
	cJSON *run = cJSON_CreateObject();
	for (size_t i = 0; i < COUNT_OF(copied); i++)
		json_set(run, copied[i], cJSON_Duplicate(json_get(running, copied[i]), true));
	json_set_text(run, "state", "running");
	json_set(run, "published", cJSON_Duplicate(json_get(running, "network.published"), true));
	json_set_count(run, "pid", json_count(notes, "pid"));
	return run;
}

static int by_start(const cJSON *one, const cJSON *other)
{
	return strcmp(json_text(one, "started", ""), json_text(other, "started", ""));
}

static void print_table(const cJSON *runs)
{
	AUTO_LIST struct list cells = list_split("ID STATE STARTED PROFILE COMMAND", " ");
	size_t columns = cells.count;
	JSON_EACH (run, runs) {
		AUTO_LIST struct list words = json_strings(run, "command");
		AUTO_FREE char *command = list_join(&words, " ");
		list_add(&cells, json_text(run, "id", ""));
		list_add(&cells, json_text(run, "state", ""));
		list_format(&cells, "%.19sZ", json_text(run, "started", ""));
		list_add(&cells, json_text(run, "profile", ""));
		list_format(&cells, "%.60s%s", command, strlen(command) > 60 ? "..." : "");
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
	JSON_EACH (notes, survey.live) {
		cJSON *run = describe(state_dir, notes);
		if (run)
			cJSON_AddItemToArray(runs, run);
	}
	json_sort(runs, by_start);
	AUTO_FREE char *text = options_get(arguments, "json") ? json_format(runs, true) : NULL;
	if (text)
		fputs(text, stdout);
	else
		print_table(runs);
	return 0;
}

const struct command command_ps = {
	.name = "ps",
	.usage = "[--json]",
	.summary = "List the runs that are under way",
	.options = ps_options,
	.perform = perform,
};

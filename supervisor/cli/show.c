#include "supervisor/cli/show.h"

#include "base/file.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

bool show_is_visible(const struct arguments *arguments, const cJSON *result)
{
	return !arguments->only_of || json_count(result, RESULT_SUBMITTER) == arguments->only_of;
}

int show_open(const struct arguments *arguments, struct record *record, struct error *err)
{
	const char *id = arguments->operands.items[0];
	AUTO_FREE char *state_dir = NULL;
	TRY(record_check_id(id, err));
	TRY(record_state_dir(false, &state_dir, err));
	TRY(record_sweep(state_dir, id, err));
	record->path = mem_format("%s/runs/%s", state_dir, id);
	record->dir = open(record->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_JSON cJSON *result = arguments->only_of ? show_read(record) : NULL;
	if (record->dir < 0 || !show_is_visible(arguments, result) ||
	    !(show_is_running(record) || file_exists(record->dir, RECORD_RESULT)))
		return error_set(err, ENOENT,
		                 "there is no run %s in %s; `paddock ps -a` lists the runs", id,
		                 state_dir);
	return 0;
}

bool show_is_running(const struct record *record)
{
	return file_exists(record->dir, RECORD_RUNNING);
}

cJSON *show_read(const struct record *record)
{
	struct error ignored;
	cJSON *result = NULL;
	if (json_read(record->dir, RECORD_RUNNING, &result, &ignored) < 0)
		json_read(record->dir, RECORD_RESULT, &result, &ignored);
	cJSON_DeleteItemFromObjectCaseSensitive(result, RECORD_STAGING);
	return result;
}

void show_json(const cJSON *value)
{
	AUTO_FREE char *text = json_format(value, true);
	fputs(text, stdout);
}

static bool is_blank(const cJSON *value)
{
	return cJSON_IsNull(value) || cJSON_IsFalse(value) ||
	       (cJSON_IsString(value) && !*value->valuestring) ||
	       ((cJSON_IsArray(value) || cJSON_IsObject(value)) && !value->child);
}

char *show_plainly(const cJSON *value)
{
	if (!value || cJSON_IsNull(value))
		return mem_strdup("");
	if (cJSON_IsString(value))
		return mem_strdup(value->valuestring);
	if (!cJSON_IsArray(value) && !cJSON_IsObject(value))
		return mem_check(cJSON_PrintUnformatted(value));
	AUTO_LIST struct list words = {0};
	JSON_EACH (item, value) {
		AUTO_FREE char *text = show_plainly(item);
		const char *quote = strchr(text, ' ') ? "'" : "";
		if (!item->string)
			list_format(&words, "%s%s%s", quote, text, quote);
		else if (!is_blank(item))
			list_format(&words, "%s=%s%s%s", item->string, quote, text, quote);
	}
	return list_join(&words, " ");
}

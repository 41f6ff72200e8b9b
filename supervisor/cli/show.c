#include "supervisor/cli/show.h"

#include "base/fd.h"
#include "base/file.h"
#include "supervisor/record/name.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/replay.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool show_is_visible(const struct arguments *arguments, const cJSON *result)
{
	return !arguments->only_of || json_count(result, RESULT_SUBMITTER) == arguments->only_of;
}

const char *show_ps_command(const struct arguments *arguments)
{
	return arguments->only_of ? "paddock own ps" : "paddock ps";
}

static bool can_show(const struct arguments *arguments, const struct record *record)
{
	if (record->dir < 0 ||
	    !(show_is_running(record) || file_exists(record->dir, RECORD_RESULT)))
		return false;
	AUTO_JSON cJSON *result = arguments->only_of ? show_read(record) : NULL;
	return show_is_visible(arguments, result);
}

static int choose_attempt(const struct arguments *arguments, const char *text,
                          struct record *record, struct error *err)
{
	AUTO_JSON cJSON *last = show_read(record);
	uint64_t number = text[strspn(text, "0123456789")] ? 0 : strtoul(text, NULL, 10);
	if (!number)
		return error_invalid(err, "--attempt takes a number from 1 up, not \"%.40s\"",
		                     text);
	AUTO_CLOSE int whole = record->dir;
	record->dir = record_open_attempt(record, number);
	if (can_show(arguments, record))
		return 0;
	return error_set(err, ENOENT, "run %s has no attempt %lu; its last is %lu",
	                 arguments->operands.items[0], number, json_count(last, "attempt"));
}

int show_open(const struct arguments *arguments, struct record *record, struct error *err)
{
	const char *id = arguments->operands.items[0], *attempt = options_get(arguments, "attempt");
	AUTO_FREE char *state_dir = NULL;
	AUTO_FREE char *name = NULL;
	TRY(record_state_dir(false, &state_dir, err));
	TRY(name_resolve(state_dir, id, (uid_t)arguments->only_of, &name, err));
	TRY(record_sweep(state_dir, name, err));
	record->path = mem_format("%s/runs/%s", state_dir, name);
	record->dir = open(record->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (!can_show(arguments, record))
		return error_set(err, ENOENT,
		                 "there is no run %s in %s, or it is still starting or in a pool; "
		                 "`%s -a` lists the runs",
		                 id, state_dir, show_ps_command(arguments));
	return attempt ? choose_attempt(arguments, attempt, record, err) : 0;
}

bool show_is_running(const struct record *record)
{
	return file_exists(record->dir, RECORD_RUNNING);
}

cJSON *show_read(const struct record *record)
{
	struct error ignored;
	cJSON *result = NULL;
	if (parser_read(record->dir, RECORD_RUNNING, &result, &ignored) == 0)
		replay_events(record->dir, result, &ignored);
	else
		parser_read(record->dir, RECORD_RESULT, &result, &ignored);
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

/* Quotes `item` so that no text in it can pass for a word or a field of its own. */
static char *as_word(const cJSON *item)
{
	AUTO_FREE char *text = show_plainly(item);
	if (!strpbrk(text, " '\""))
		return mem_take(&text);
	if (!strchr(text, '\''))
		return mem_format("'%s'", text);
	AUTO_JSON cJSON *string = cJSON_CreateString(text);
	return mem_check(cJSON_PrintUnformatted(string));
}

char *show_plainly(const cJSON *value)
{
	if (!value || cJSON_IsNull(value))
		return mem_strdup("");
	if (cJSON_IsString(value) || json_digits(value))
		return mem_strdup(value->valuestring);
	if (!cJSON_IsArray(value) && !cJSON_IsObject(value))
		return mem_check(cJSON_PrintUnformatted(value));
	AUTO_LIST struct list words = {0};
	JSON_EACH (item, value) {
		AUTO_FREE char *word = as_word(item);
		if (!item->string)
			list_add(&words, word);
		else if (!is_blank(item))
			list_format(&words, "%s=%s", item->string, word);
	}
	return list_join(&words, " ");
}

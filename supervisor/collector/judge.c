#include "supervisor/collector/judge.h"

#include "base/fd.h"
#include "base/message.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/collector/contract.h"
#include "supervisor/outputs/glob.h"
#include "supervisor/outputs/manifest.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUOTED_OUTPUT = 400 };

static bool rule_matches(const cJSON *rule, const struct item *item)
{
	return glob_matches(json_text(rule, "match", ""), item->path);
}

static char *check_name(const struct judge *judge, const struct item *item)
{
	const char *fault = survey_irregularity(item);
	AUTO_FREE char *clean = redact_text(judge->redactor, item->path);
	if (!fault && strcmp(clean, item->path) != 0)
		fault = "its name holds a secret";
	if (!fault && strncasecmp(item->path, MANIFEST_FILE "/", strcspn(item->path, "/")) == 0 &&
	    strcspn(item->path, "/") == strlen(MANIFEST_FILE))
		fault = "its name is that of Paddock's own manifest";
	return fault ? mem_strdup(fault) : NULL;
}

static char *check_size(const cJSON *rule, const struct item *item)
{
	uint64_t least = json_count(rule, "min_size"), most = json_count(rule, "max_size");
	bool large = most && item->size > most;
	if (!large && item->size >= least)
		return NULL;
	return mem_format("its size of %lu bytes is %s %s", item->size,
	                  large ? "over the max_size of" : "under the min_size of",
	                  units_size_text(large ? most : least).text);
}

static char *check_content(const struct judge *judge, const cJSON *rule,
                           const struct survey *survey, const struct item *item)
{
	AUTO_CLOSE int fd = survey_open(survey, item);
	AUTO_BUFFER struct buffer sample = {0};
	ssize_t size =
		fd < 0 ? -1 : read(fd, buffer_reserve(&sample, CONTENT_SAMPLE), CONTENT_SAMPLE);
	if (size < 0)
		return mem_format("it cannot be read: %s", strerror(errno));
	buffer_commit(&sample, (size_t)size);
	const cJSON *types = json_get(rule, "type");
	return types ? content_check_type(judge->magic, &sample, types)
	             : content_check_name(judge->magic, &sample, item->path);
}

/* The end of what a check printed. It is redacted before it is cut. */
static char *read_last_words(struct redactor *redactor, int fd)
{
	AUTO(redact_stream_free) struct redact_stream stream = {redactor};
	AUTO_BUFFER struct buffer tail = {0};
	char chunk[4096];
	for (ssize_t size = 1; size > 0;) {
		size = read(fd, chunk, sizeof chunk);
		redact_feed(&stream, chunk, size > 0 ? (size_t)size : 0, size <= 0, &tail);
		buffer_consume(&tail,
		               tail.length > QUOTED_OUTPUT ? tail.length - QUOTED_OUTPUT : 0);
	}
	AUTO_FREE char *text = text_repair(buffer_text(&tail), tail.length);
	return text_trim(text);
}

static char *ask_for_check(const struct judge *judge, size_t rule, enum check_kind kind,
                           const struct item *item)
{
	struct message message = {MESSAGE_CHECK, {(int64_t)rule, kind}};
	AUTO_CLOSE int output = -1;
	memcpy(message.text, item->path, strlen(item->path));
	if (message_send(HELPER_CHANNEL, &message, -1) < 0 ||
	    message_receive(HELPER_CHANNEL, &message, &output, 0) <= 0)
		_exit(EXIT_REFUSED);
	AUTO_FREE char *words = read_last_words(judge->redactor, output);
	if (message_receive(HELPER_CHANNEL, &message, NULL, 0) <= 0)
		_exit(EXIT_REFUSED);
	int status = (int)message.number[0];
	if (!status)
		return NULL;
	if (WIFSIGNALED(status))
		return mem_format("its %s was killed, for time or memory",
		                  kind == CHECK_SCHEMA ? "schema's validator" : "check");
	if (kind == CHECK_SCHEMA)
		return mem_format("it fails its schema: %s", words);
	return mem_format("its check exited with status %d%s%s", WEXITSTATUS(status),
	                  *words ? ": " : "", words);
}

/* The cheap checks of every file come first, and the sandboxed ones stop at the first failure. */
static char *run_checks(const struct judge *judge, const struct item *item)
{
	size_t index = 0;
	char *fault = NULL;
	JSON_EACH (rule, judge->rules) {
		if (!fault && json_get(rule, "schema") && rule_matches(rule, item))
			fault = ask_for_check(judge, index, CHECK_SCHEMA, item);
		if (!fault && json_get(rule, "check") && rule_matches(rule, item))
			fault = ask_for_check(judge, index, CHECK_COMMAND, item);
		index++;
	}
	return fault;
}

static char *apply_rule(const struct judge *judge, const cJSON *rule, struct survey *survey)
{
	uint64_t most = json_get(rule, "max_count") ? json_count(rule, "max_count")
	                                            : COLLECTOR_MOST_MATCHED;
	size_t count = 0, filled = 0;
	for (struct item *item = survey->items; item < survey->items + survey->count; item++) {
		if (!rule_matches(rule, item))
			continue;
		item->matched = true;
		filled += item->size > 0;
		if (!item->fault && ++count > most)
			item->fault = mem_format("its rule allows no more than %lu files", most);
		if (!item->fault && !(item->fault = check_name(judge, item)) &&
		    !(item->fault = check_size(rule, item)))
			item->fault = check_content(judge, rule, survey, item);
	}
	if (json_flag(rule, "required") && !filled)
		return mem_format("no file that has any content matches %s",
		                  json_text(rule, "match", ""));
	return NULL;
}

/* A sparse file takes no room inside, and all of its size outside. */
static void check_totals(const struct judge *judge, struct survey *survey)
{
	uint64_t left = judge->most_bytes;
	size_t count = 0;
	for (struct item *item = survey->items; item < survey->items + survey->count; item++) {
		if (!item->matched || item->fault)
			continue;
		if (item->size > left)
			item->fault =
				mem_format("with it, the outputs pass the download limit of %s",
			                   units_size_text(judge->most_bytes).text);
		else if (++count > COLLECTOR_MOST_MATCHED)
			item->fault = mem_format("no more than %d files can leave",
			                         COLLECTOR_MOST_MATCHED);
		else
			left -= item->size;
	}
}

static char *blame(const struct item *item)
{
	return item->fault ? mem_format("%s: %s", item->path, item->fault) : NULL;
}

char *judge_survey(const struct judge *judge, struct survey *survey)
{
	AUTO_FREE char *missing = NULL;
	JSON_EACH (rule, judge->rules) {
		AUTO_FREE char *fault = apply_rule(judge, rule, survey);
		missing = missing ? missing : mem_take(&fault);
	}
	check_totals(judge, survey);
	char *verdict = NULL;
	for (size_t i = 0; i < survey->count && !verdict; i++)
		verdict = blame(&survey->items[i]);
	verdict = verdict ? verdict : mem_take(&missing);
	for (struct item *item = survey->items; item < survey->items + survey->count && !verdict;
	     item++)
		if (item->matched && (item->fault = run_checks(judge, item)))
			verdict = blame(item);
	return verdict;
}

#include "supervisor/advice/learn.h"

#include "base/path.h"
#include "base/units.h"
#include "policy/glob.h"
#include "policy/redact/redact.h"
#include "policy/rules/rule.h"
#include "protocol/gate.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/profile.h"
#include "supervisor/profile/variables.h"

#include <ctype.h>
#include <string.h>

enum { MAX_OUTPUT_RULES = 32, MIN_PIDS = 32, MIN_TIME_S = 30, MIN_TURNS = 10 };

/* The first of `min`, twice that, and so on, that is no less than `wanted`. */
static uint64_t round_up(uint64_t wanted, uint64_t min)
{
	while (min < wanted)
		min *= 2;
	return min;
}

static void set_size(cJSON *object, const char *key, uint64_t bytes)
{
	AUTO_FREE char *text =
		bytes % GIB ? mem_format("%lum", bytes / MIB) : mem_format("%lug", bytes / GIB);
	json_set_text(object, key, text);
}

static uint64_t sum(const cJSON *list, const char *key)
{
	uint64_t total = 0;
	JSON_EACH (item, list)
		total += json_count(item, key);
	return total;
}

static void learn_limits(cJSON *profile, const cJSON *result)
{
	cJSON *limits = json_get(profile, "limits");
	const cJSON *sites = json_get(result, "network.allowed");
	set_size(limits, "memory", round_up(2 * json_count(result, "usage.memory_peak"), 64 * MIB));
	set_size(limits, "downloads", round_up(2 * sum(json_get(result, "outputs"), "size"), MIB));
	set_size(limits, "transfer",
	         round_up(4 * (sum(sites, "bytes_in") + sum(sites, "bytes_out")), 16 * MIB));
	/* Before Linux 6.1 there is no such figure. */
	if (json_count(result, "usage.pids_peak"))
		json_set_count(limits, "pids",
		               round_up(2 * json_count(result, "usage.pids_peak"), MIN_PIDS));
	AUTO_FREE char *time = mem_format(
		"%lus", round_up(4 * json_count(result, "duration_ms") / 1000, MIN_TIME_S));
	json_set_text(limits, "time", time);
	if (json_get(profile, "budget"))
		json_set_count(json_get(profile, "budget"), "turns",
		               round_up(2 * json_count(result, "api.turns"), MIN_TURNS));
}

static bool lists_host(const cJSON *entries, const char *rule)
{
	JSON_EACH (entry, entries)
		if (strcmp(json_text(entry, "host", ""), rule) == 0)
			return true;
	return false;
}

/* Entries with request rules stay, since they narrow what a host is good for. */
static void learn_hosts(cJSON *profile, const cJSON *report, struct list *notes)
{
	AUTO_FREE char *mentions = json_format(profile, false);
	cJSON *network = json_obtain(profile, "network");
	cJSON *allow = cJSON_CreateArray();
	JSON_EACH (entry, json_get(network, "allow"))
		if (json_get(entry, "requests"))
			cJSON_AddItemToArray(allow, cJSON_Duplicate(entry, true));
	bool has_browser = strcmp(json_text(report, "result.browser_sandbox", ""), "none") != 0;
	AUTO_LIST struct list rules = json_strings(report, "rules");
	AUTO_LIST struct list background = {0};
	list_sort(&rules);
	for (size_t i = 0; i < rules.count; i++) {
		struct rule rule;
		const char *text = rules.items[i];
		if (rule_parse(text, &rule, &(struct error){0}) < 0 || lists_host(allow, text) ||
		    lists_host(json_get(profile, "apis"), text))
			continue;
		if (has_browser && is_browser_background_host(rule.host.text) &&
		    !strstr(mentions, rule.host.text))
			list_add(&background, text);
		else
			cJSON_AddItemToArray(allow, cJSON_CreateString(text));
	}
	AUTO_FREE char *left_out = list_join(&background, ", ");
	if (background.count)
		list_format(notes, "left out, as Chromium's own traffic: %s", left_out);
	cJSON_DeleteItemFromObjectCaseSensitive(network, "allow_public");
	cJSON_DeleteItemFromObjectCaseSensitive(network, "ask_hosts");
	json_set(network, "allow", allow);
	if (json_length(network) == 1 && !json_first(allow))
		cJSON_DeleteItemFromObjectCaseSensitive(profile, "network");
}

/* Dates and serial numbers change from run to run. With `loose`, only the extension counts. */
static char *pattern_for(const char *path, bool loose)
{
	const char *extension = strrchr(path_name(path), '.');
	struct buffer pattern = {0};
	buffer_add_text(&pattern, loose ? "**/*" : "");
	for (const char *at = !loose ? path : extension ? extension : ""; *at; at++) {
		bool varies = (isdigit((unsigned char)*at) && (!extension || at < extension)) ||
		              strchr("*?[]{}\\", *at);
		if (!varies || !pattern.length || pattern.data[pattern.length - 1] != '*')
			buffer_add(&pattern, varies ? "*" : at, 1);
	}
	return buffer_take(&pattern);
}

static bool is_wanted(const cJSON *file, const cJSON *rules)
{
	const char *path = json_text(file, "path", "");
	JSON_EACH (rule, rules)
		if (glob_matches(json_text(rule, "match", ""), path))
			return false;
	return json_count(file, "size") && *path != '.' && !strstr(path, "/.") &&
	       !strstr(path, REDACT_MARK) && strcmp(path, "summary.json") != 0;
}

static cJSON *rule_for(const char *pattern, const cJSON *files)
{
	uint64_t count = 0, largest = 0;
	JSON_EACH (file, files)
		if (glob_matches(pattern, json_text(file, "path", ""))) {
			count++;
			largest = json_count(file, "size") > largest ? json_count(file, "size")
			                                             : largest;
		}
	cJSON *rule = cJSON_CreateObject();
	json_set_text(rule, "match", pattern);
	json_set_flag(rule, "required", true);
	json_set_count(rule, "max_count", strchr(pattern, '*') ? 2 * count : 1);
	set_size(rule, "max_size", round_up(2 * largest, MIB));
	return rule;
}

static struct list patterns_for(const cJSON *files, const cJSON *rules, bool loose)
{
	struct list patterns = {0};
	JSON_EACH (file, files) {
		AUTO_FREE char *pattern = pattern_for(json_text(file, "path", ""), loose);
		if (is_wanted(file, rules) && !list_has(&patterns, pattern) &&
		    glob_check(pattern, &(const char *){NULL}, &(struct error){0}) == 0)
			list_add(&patterns, pattern);
	}
	return patterns;
}

static void learn_outputs(cJSON *profile, const cJSON *files)
{
	cJSON *rules = json_get(profile, "outputs");
	AUTO_LIST struct list patterns = patterns_for(files, rules, false);
	if (patterns.count > MAX_OUTPUT_RULES) {
		list_free(&patterns);
		patterns = patterns_for(files, rules, true);
	}
	if (!rules && patterns.count)
		rules = json_set(profile, "outputs", cJSON_CreateArray());
	for (size_t i = 0; i < patterns.count && i < MAX_OUTPUT_RULES; i++)
		cJSON_AddItemToArray(rules, rule_for(patterns.items[i], files));
}

static void keep_secrets_out(cJSON *profile, struct list *notes)
{
	AUTO_JSON cJSON *masked = cJSON_Duplicate(json_get(profile, "env"), true);
	variables_mask(masked);
	JSON_EACH (variable, masked) {
		if (strcmp(variable->valuestring, REDACT_MARK) != 0)
			continue;
		if (!json_get(profile, "pass_env"))
			json_set(profile, "pass_env", cJSON_CreateArray());
		cJSON_AddItemToArray(json_get(profile, "pass_env"),
		                     cJSON_CreateString(variable->string));
		cJSON_DeleteItemFromObjectCaseSensitive(json_get(profile, "env"), variable->string);
		list_format(notes,
		            "%s looks like a secret, so the profile takes it from the environment",
		            variable->string);
	}
}

static void remove_inherited(cJSON *object, const cJSON *inherited)
{
	JSON_EACH (value, inherited)
		if (cJSON_Compare(value, cJSON_GetObjectItemCaseSensitive(object, value->string),
		                  true))
			cJSON_DeleteItemFromObjectCaseSensitive(object, value->string);
}

/* A file's allow list would add to the new one, so only a built-in profile is extended. */
int learn_profile(const char *name, const cJSON *given, const cJSON *report, cJSON **profile,
                  struct list *notes, struct error *err)
{
	const char *parent =
		profile_builtin_name(name) ? profile_builtin_name(name) : PROFILE_DEFAULT;
	AUTO_JSON cJSON *inherited = NULL;
	TRY(profile_load(parent, &inherited, err));
	AUTO_JSON cJSON *learned = cJSON_Duplicate(given, true);
	learn_limits(learned, json_get(report, "result"));
	learn_hosts(learned, report, notes);
	learn_outputs(learned, json_get(report, "result.outputs"));
	keep_secrets_out(learned, notes);
	/* The usual waits alone would give the run a gate. */
	AUTO_JSON cJSON *defaults = cJSON_CreateObject();
	profile_complete(defaults);
	remove_inherited(learned, defaults);
	remove_inherited(json_get(learned, "limits"), json_get(inherited, "limits"));
	remove_inherited(learned, inherited);
	*profile = cJSON_CreateObject();
	json_set_count(*profile, "version", PROFILE_VERSION);
	json_set_text(*profile, "extends", parent);
	JSON_EACH (value, learned)
		json_set(*profile, value->string, cJSON_Duplicate(value, true));
	return 0;
}

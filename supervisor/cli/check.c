#include "base/text.h"
#include "base/units.h"
#include "policy/redact/redact.h"
#include "supervisor/advice/checklist.h"
#include "supervisor/advice/explain_url.h"
#include "supervisor/caller/mode.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/advice.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/cli/table.h"
#include "supervisor/plan/api_keys.h"
#include "supervisor/plan/describe.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/profile.h"
#include "supervisor/profile/variables.h"
#include "supervisor/record/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_FALLS_SHORT = 1 };

static const struct option check_options[] = {
	{"url", 0, "URL", "Say which rule allows this; the status is 1 if none does"},
	{"plan", 0, NULL, "Print what a run's sandbox would contain on this host"},
	{"strict", 0, NULL, "The status is 1 if an item of the checklist is missing"},
	{"json", 0, NULL, "Print one JSON object"},
	{0},
};

/* One row for each setting, and for each object in a list. */
static void add_settings(struct list *cells, const struct setting *fields, const cJSON *object,
                         const char *prefix)
{
	JSON_EACH (value, object) {
		const struct setting *key = setting_find(fields, value->string);
		AUTO_FREE char *name = mem_format("%s%s", prefix, value->string);
		AUTO_FREE char *inner = mem_format("%s.", name);
		if (key->fields && key->shape == SETTING_ONE) {
			add_settings(cells, key->fields, value, inner);
			continue;
		}
		bool each = key->fields && key->shape == SETTING_LIST;
		for (const cJSON *item = each ? value->child : value; item;
		     item = each ? item->next : NULL) {
			AUTO_FREE char *text = show_plainly(item);
			list_add(cells, name);
			list_add(
				cells,
				key->read == setting_size
					? units_size_text((uint64_t)item->valuedouble).text
				: key->read == setting_time
					? units_time_text((uint64_t)(item->valuedouble * 1000)).text
					: text);
		}
	}
}

static void print_report(const cJSON *report)
{
	static const char *const columns[] = {"item", "status", "detail"};
	AUTO_LIST struct list settings = list_of("mode", json_text(report, "mode", ""), NULL);
	add_settings(&settings, profile_keys, json_get(report, "profile"), "");
	AUTO_LIST struct list needed = json_strings(report, "still_needed");
	for (size_t i = 0; i < needed.count; i++) {
		list_add(&settings, "still needed");
		AUTO_FREE char *advice = advice_for_run(needed.items[i], check_options);
		list_add(&settings, advice);
	}
	JSON_EACH (warning, json_get(report, "warnings")) {
		list_add(&settings, "warning");
		list_add(&settings, warning->valuestring);
	}
	table_print(&settings, 2);
	putchar('\n');
	AUTO_LIST struct list grades = {0};
	JSON_EACH (entry, json_get(report, "checklist")) {
		const char *fix = json_text(entry, "fix", "");
		for (size_t i = 0; i < COUNT_OF(columns); i++) {
			bool with_fix = i == COUNT_OF(columns) - 1 && *fix;
			list_format(&grades, "%s%s%s", json_text(entry, columns[i], ""),
			            with_fix ? "; see " : "", with_fix ? fix : "");
		}
	}
	table_print(&grades, COUNT_OF(columns));
}

static void print_url_verdict(const cJSON *answer)
{
	const char *rule = json_text(answer, "rule", "");
	AUTO_FREE char *why = advice_for_run(json_text(answer, "why", ""), check_options);
	AUTO_FREE char *url = text_escape(json_text(answer, "url", ""));
	printf("%s is %s%s%s%s%s\n", url, json_flag(answer, "allowed") ? "allowed" : "blocked",
	       *rule ? " by the rule " : "", rule, *why ? ": " : "", why);
}

static int add_plan(const struct profile_settings *settings, cJSON *report, struct error *err)
{
	AUTO_FREE char *state_dir = realpath(record_state_dir_name(), NULL);
	AUTO(secrets_free) struct secrets secrets = secrets_stand_in(settings);
	AUTO_PLAN struct plan plan = {0};
	AUTO_IMAGE struct image image = IMAGE_NONE;
	struct image_request request = {.state_dir = record_state_dir_name(),
	                                .name = settings->image,
	                                .user = settings->user,
	                                .pull = IMAGE_PULL_NOTHING};
	if (settings->image)
		TRY(image_open(&request, &image, err));
	struct plan_context context = {.image = settings->image ? &image : NULL,
	                               .id = "ID",
	                               .state_dir = state_dir ? state_dir : record_state_dir_name(),
	                               .secrets = &secrets};
	TRY(plan_make(&plan, settings, &context, err));
	json_set(report, "plan", plan_describe(&plan, settings));
	return 0;
}

static void print_plan(const cJSON *plan)
{
	AUTO_LIST struct list cells = {0};
	JSON_EACH (part, plan) {
		AUTO_FREE char *text = show_plainly(part);
		if (strcmp(part->string, "limits") == 0)
			add_settings(&cells, setting_find(profile_keys, "limits")->fields, part,
			             "limits.");
		else if (strcmp(part->string, "environment") == 0)
			JSON_EACH (variable, part) {
				list_add(&cells, part->string);
				list_format(&cells, "%s=%s", variable->string,
				            variable->valuestring);
			}
		else if (*text && strcmp(part->string, "root") != 0) {
			list_add(&cells, part->string);
			list_add(&cells, text);
		}
	}
	table_print(&cells, 2);
	putchar('\n');
	AUTO_LIST struct list rows = list_of("PATH", "KIND", "DETAIL", NULL);
	JSON_EACH (step, json_get(plan, "root")) {
		list_add(&rows, json_text(step, "path", ""));
		list_add(&rows, json_text(step, "kind", ""));
		if (json_flag(step, "writable") && !json_get(step, "size"))
			list_add(&rows, "writable");
		else if (json_flag(step, "writable"))
			list_format(&rows, "writable, %s",
			            units_size_text(json_count(step, "size")).text);
		else
			list_add(&rows, json_text(step, "source", "-"));
	}
	table_print(&rows, 3);
}

static int make_report(const struct arguments *arguments, cJSON *report, struct error *err)
{
	const char *name = arguments->operands.items[0], *url = options_get(arguments, "url");
	cJSON *profile = NULL, *answer = NULL;
	TRY(profile_load(name, &profile, err));
	json_set_text(report, "mode", mode_name());
	profile_complete(json_set(report, "profile", profile));
	AUTO_SETTINGS struct profile_settings settings = settings_read(profile);
	AUTO_REDACTOR struct redactor patterns = {0};
	AUTO_JSON cJSON *redaction = cJSON_CreateObject();
	json_set(redaction, "patterns", cJSON_Duplicate(settings.redact, true));
	if (redactor_load(&patterns, redaction, err) < 0)
		return error_context(err, "redact");
	AUTO_JSON cJSON *apis = NULL;
	TRY(api_keys_describe(&settings, &apis, err));
	if (options_get(arguments, "plan"))
		TRY(add_plan(&settings, report, err));
	variables_mask(json_get(profile, "env"));
	AUTO_LIST struct list needed = checklist_still_needed(&settings);
	redact_json(&patterns, json_set(report, "still_needed", json_new_strings(&needed)));
	AUTO_LIST struct list warnings = checklist_warnings(&settings);
	json_set(report, "warnings", json_new_strings(&warnings));
	json_set(report, "checklist", checklist_grade(&settings));
	if (url) {
		TRY(explain_url(&settings, url, &answer, err));
		json_set(report, "url", answer);
	}
	/* A key may have been pasted where the name of its variable belongs. */
	JSON_EACH (api, json_get(profile, "apis"))
		if (json_get(api, "key.env"))
			redact_json(&patterns, json_get(api, "key.env"));
	return 0;
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	const char *url = options_get(arguments, "url");
	AUTO_JSON cJSON *report = cJSON_CreateObject();
	if (make_report(arguments, report, &err) < 0) {
		AUTO_FREE char *text = advice_for_run(err.text, check_options);
		say("%s", text);
		return EXIT_REFUSED;
	}
	if (options_get(arguments, "json"))
		show_json(report);
	else if (url)
		print_url_verdict(json_get(report, "url"));
	else if (json_get(report, "plan"))
		print_plan(json_get(report, "plan"));
	else
		print_report(report);
	bool falls_short = url && !json_flag(report, "url.allowed");
	JSON_EACH (entry, json_get(report, "checklist"))
		falls_short |= options_get(arguments, "strict") &&
		               strcmp(json_text(entry, "status", ""), CHECKLIST_MISSING) == 0;
	return falls_short ? EXIT_FALLS_SHORT : 0;
}

const struct command command_check = {
	.name = "check",
	.usage = "[--url URL | --plan] [--strict] [--json] PROFILE",
	.summary = "Validate a profile, and show what it allows and what it lacks",
	.options = check_options,
	.perform = perform,
	.min_operands = 1,
	.max_operands = 1,
	.need = NEEDS_NOTHING,
};

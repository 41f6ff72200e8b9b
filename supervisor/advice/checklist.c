#include "supervisor/advice/checklist.h"

#include "base/path.h"
#include "base/text.h"
#include "supervisor/plan/private.h"
#include "supervisor/plan/secret.h"
#include "supervisor/record/record.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum status { ENFORCED, LEFT, MISSING };

static const char *const status_names[] = {"enforced", "left to the payload", CHECKLIST_MISSING};

struct grade {
	enum status status;
	const char *detail;
	const char *fix;
};

static bool any_has(const cJSON *list, const char *key, const char *start)
{
	JSON_EACH (item, list) {
		const cJSON *value = key ? json_get(item, key) : item;
		if (value && (!start || (cJSON_IsString(value) &&
		                         text_starts_with(value->valuestring, start))))
			return true;
	}
	return false;
}

static bool has_egress(const cJSON *profile)
{
	return json_first(json_get(profile, "network.allow")) ||
	       json_flag(profile, "network.allow_public") ||
	       json_flag(profile, "network.ask_hosts");
}

static bool uses_model(const cJSON *profile)
{
	const cJSON *apis = json_get(profile, "apis");
	return any_has(apis, "kind", "openai") || any_has(apis, "kind", "anthropic");
}

static bool passes_key(const cJSON *profile)
{
	JSON_EACH (name, json_get(profile, "pass_env"))
		if (strstr(name->valuestring, "API_KEY") &&
		    !any_has(json_get(profile, "apis"), "key.env", name->valuestring))
			return true;
	JSON_EACH (variable, json_get(profile, "env"))
		if (strstr(variable->string, "API_KEY"))
			return true;
	AUTO_JSON cJSON *secrets = secrets_declared(profile);
	JSON_EACH (secret, secrets)
		if (strstr(secret->string, "API_KEY"))
			return true;
	return false;
}

static struct grade browser(const cJSON *profile)
{
	if (json_flag(profile, "require_browser_sandbox") || !json_get(profile, "browser") ||
	    cJSON_IsFalse(json_get(profile, "browser")))
		return (struct grade){ENFORCED, "own namespaces and uid, with no capabilities"};
	return (struct grade){
		LEFT, "the run is unprivileged, but the script decides on Chromium's own sandbox",
		"require_browser_sandbox"};
}

static struct grade egress(const cJSON *profile)
{
	if (json_flag(profile, "network.allow_public"))
		return (struct grade){MISSING, "every public host is open", "network.allow"};
	return (struct grade){ENFORCED,
	                      has_egress(profile) ? "only the listed sites" : "no site is open"};
}

static struct grade url_filter(const cJSON *profile)
{
	if (any_has(json_get(profile, "network.allow"), NULL, "tcp://"))
		return (struct grade){LEFT, "a tcp:// rule lets any protocol through",
		                      "network.allow"};
	return (struct grade){ENFORCED, "the gate checks each connection"};
}

static struct grade key(const cJSON *profile)
{
	if (passes_key(profile))
		return (struct grade){MISSING, "an API key is passed into the sandbox", "apis"};
	return (struct grade){ENFORCED, json_first(json_get(profile, "apis"))
	                                        ? "the payload has stand-ins"
	                                        : "no key is passed in"};
}

static struct grade injection(const cJSON *profile)
{
	if (!has_egress(profile))
		return (struct grade){ENFORCED, "no page can be loaded"};
	if (strcmp(json_text(profile, "agent.confirm.injection", ""), "allow") == 0)
		return (struct grade){MISSING, "the agent is told to go on",
		                      "agent.confirm.injection"};
	return (struct grade){LEFT,
	                      json_get(profile, "agent")
	                              ? "the agent stops and asks, which is advisory"
	                              : "the script must stop and ask",
	                      "network.allow[].requests"};
}

static struct grade confirmation(const cJSON *profile)
{
	bool all_ruled = !json_flag(profile, "network.allow_public") &&
	                 !json_flag(profile, "network.ask_hosts");
	JSON_EACH (rule, json_get(profile, "network.allow"))
		all_ruled &= json_get(rule, "requests") != NULL;
	if (all_ruled)
		return (struct grade){ENFORCED, has_egress(profile) ? "each site has request rules"
		                                                    : "no site can be acted on"};
	if (json_get(profile, "agent") ||
	    any_has(json_get(profile, "network.allow"), "requests", NULL))
		return (struct grade){LEFT, "some site has no request rules",
		                      "network.allow[].requests"};
	return (struct grade){MISSING, "any request to an allowed site passes",
	                      "network.allow[].requests"};
}

static struct grade safety_checks(const cJSON *profile)
{
	if (passes_key(profile))
		return (struct grade){LEFT, "the gate does not see the model's replies", "apis"};
	return (struct grade){ENFORCED,
	                      uses_model(profile) ? "the gate holds them" : "no model is called"};
}

static struct grade ceilings(const cJSON *profile)
{
	if (passes_key(profile))
		return (struct grade){MISSING, "only time is limited", "apis"};
	if (uses_model(profile) && !json_get(profile, "budget.usd") &&
	    !json_get(profile, "budget.tokens"))
		return (struct grade){MISSING, "turns and time are limited, and cost is not",
		                      "budget.usd"};
	return (struct grade){ENFORCED, uses_model(profile)
	                                        ? "all three have a ceiling"
	                                        : "there is a deadline, and no model is called"};
}

static struct grade logs(const cJSON *profile)
{
	JSON_EACH (rule, json_get(profile, "outputs")) {
		const char *match = json_text(rule, "match", "");
		bool wide = text_ends_with(match, "*") && !json_get(rule, "type") &&
		            !json_get(rule, "schema");
		if (wide || strcasestr(match, ".png") || strcasestr(match, ".jp"))
			return (struct grade){
				LEFT, "logs are redacted, but an output rule lets images out",
				"outputs"};
	}
	return (struct grade){ENFORCED, "logs are redacted, and no image is kept"};
}

static bool is_refused(const char *written, const struct list *homes)
{
	struct stat status;
	AUTO_FREE char *real = realpath(written, NULL);
	AUTO_FREE char *plain = path_normalise("/", written);
	return private_check(real ? real : plain, homes, RECORD_DEFAULT_STATE_DIR,
	                     &(struct error){0}) < 0 ||
	       text_ends_with(plain, ".sock") ||
	       (stat(written, &status) == 0 && !S_ISDIR(status.st_mode) &&
	        !S_ISREG(status.st_mode));
}

static struct grade files(const cJSON *profile)
{
	AUTO_LIST struct list homes = {0};
	private_find_homes(&homes, &(struct error){0});
	JSON_EACH (mount, json_get(profile, "mounts"))
		if (is_refused(json_text(mount, "from", ""), &homes))
			return (struct grade){
				MISSING, "a mount names such a place, so a run would be refused",
				"mounts"};
	return (struct grade){ENFORCED, "no mount names such a place"};
}

static struct grade verified(const cJSON *profile)
{
	JSON_EACH (rule, json_get(profile, "outputs"))
		if (json_flag(rule, "required"))
			return (struct grade){ENFORCED, "an output is required and checked"};
	if (json_first(json_get(profile, "agent.verify")))
		return (struct grade){LEFT, "the agent checks the application",
		                      "outputs[].required"};
	return (struct grade){MISSING, "the payload's exit status is taken on trust",
	                      "outputs[].required"};
}

static struct grade kill_switch(const cJSON *profile)
{
	(void)profile;
	return (struct grade){ENFORCED, "a signal, a stop file, or paddock kill"};
}

static const struct {
	const char *name;
	struct grade (*grade)(const cJSON *profile);
} items[] = {
	{"unprivileged, isolated browser", browser},
	{"egress limited to the task", egress},
	{"scheme, host and port filter", url_filter},
	{"key out of reach", key},
	{"injection stop", injection},
	{"human confirmation", confirmation},
	{"safety checks", safety_checks},
	{"turn, time and cost limits", ceilings},
	{"filtered logs, no kept screenshots", logs},
	{"no personal files, credentials or Docker socket", files},
	{"verified result", verified},
	{"kill switch", kill_switch},
};

cJSON *checklist_grade(const cJSON *profile)
{
	cJSON *list = cJSON_CreateArray();
	for (size_t i = 0; i < COUNT_OF(items); i++) {
		struct grade grade = items[i].grade(profile);
		cJSON *entry = cJSON_CreateObject();
		json_set_text(entry, "item", items[i].name);
		json_set_text(entry, "status", status_names[grade.status]);
		json_set_text(entry, "detail", grade.detail);
		json_set_text(entry, "fix", grade.fix ? grade.fix : "");
		cJSON_AddItemToArray(list, entry);
	}
	return list;
}

static void add_source(struct list *needed, const cJSON *source)
{
	if (json_get(source, "env"))
		list_format(needed, "the variable %s", json_text(source, "env", ""));
	else if (json_get(source, "credential"))
		list_format(needed, "the credential %s", json_text(source, "credential", ""));
}

struct list checklist_still_needed(const cJSON *profile)
{
	static const char *const of_agent[] = {"model", "url", "task"};
	const cJSON *agent = json_get(profile, "agent");
	struct list needed = {0};
	if (!json_first(json_get(profile, "command")))
		list_add(&needed, "a command");
	for (size_t i = 0; agent && i < COUNT_OF(of_agent); i++)
		if (!json_get(agent, of_agent[i]))
			list_format(&needed, "--%s", of_agent[i]);
	if (agent && !has_egress(profile))
		list_add(&needed, "--allow");
	JSON_EACH (entry, json_get(profile, "apis"))
		add_source(&needed, json_get(entry, "key"));
	AUTO_JSON cJSON *secrets = secrets_declared(profile);
	JSON_EACH (source, secrets)
		add_source(&needed, source);
	return needed;
}

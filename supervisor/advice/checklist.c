#include "supervisor/advice/checklist.h"

#include "base/path.h"
#include "base/text.h"
#include "sandbox/host/host.h"
#include "supervisor/image/name.h"
#include "supervisor/plan/api_keys.h"
#include "supervisor/plan/private.h"
#include "supervisor/plan/secret.h"
#include "supervisor/workload/agent.h"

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

static bool has_egress(const struct profile_settings *profile)
{
	return profile->network.allow.count || profile->network.allow_public ||
	       profile->network.ask_hosts;
}

static bool is_read_for_an_api(const struct profile_settings *profile, const char *variable)
{
	EACH (api, profile->apis)
		if (api->key.env && text_starts_with(api->key.env, variable))
			return true;
	return false;
}

static bool passes_key(const struct profile_settings *profile)
{
	EACH (name, profile->pass_env)
		if (strstr(*name, "API_KEY") && !is_read_for_an_api(profile, *name))
			return true;
	JSON_EACH (variable, profile->env)
		if (strstr(variable->string, "API_KEY"))
			return true;
	AUTO_DECLARED struct declared_secrets secrets = secrets_declared(profile);
	EACH (secret, secrets)
		if (strstr(secret->name, "API_KEY"))
			return true;
	return false;
}

static struct grade browser(const struct profile_settings *profile)
{
	if (profile->require_browser_sandbox || !profile->browser.on)
		return (struct grade){
			ENFORCED,
			host_current()->is_rootless
				? "own namespaces, with no capabilities; the uid may be yours"
				: "own namespaces and uid, with no capabilities"};
	return (struct grade){
		LEFT, "the run is unprivileged, but the script decides on Chromium's own sandbox",
		"require_browser_sandbox"};
}

static struct grade egress(const struct profile_settings *profile)
{
	if (profile->network.allow_public)
		return (struct grade){MISSING, "every public host is open", "network.allow"};
	return (struct grade){ENFORCED,
	                      has_egress(profile) ? "only the listed sites" : "no site is open"};
}

static struct grade url_filter(const struct profile_settings *profile)
{
	EACH (site, profile->network.allow)
		if (text_starts_with(site->host, "tcp://"))
			return (struct grade){LEFT, "a tcp:// rule lets any protocol through",
			                      "network.allow"};
	return (struct grade){ENFORCED, "the gate checks each connection"};
}

static struct grade key(const struct profile_settings *profile)
{
	if (passes_key(profile))
		return (struct grade){MISSING, "an API key is passed into the sandbox", "apis"};
	return (struct grade){ENFORCED, profile->apis.count ? "the payload has stand-ins"
	                                                    : "no key is passed in"};
}

static struct grade injection(const struct profile_settings *profile)
{
	if (!has_egress(profile))
		return (struct grade){ENFORCED, "no page can be loaded"};
	if (profile->agent.confirm.injection &&
	    strcmp(profile->agent.confirm.injection, "allow") == 0)
		return (struct grade){MISSING, "the agent is told to go on",
		                      "agent.confirm.injection"};
	return (struct grade){LEFT,
	                      profile->agent.json ? "the agent stops and asks, which is advisory"
	                                          : "the script must stop and ask",
	                      "network.allow[].requests"};
}

static struct grade confirmation(const struct profile_settings *profile)
{
	bool all_ruled = !profile->network.allow_public && !profile->network.ask_hosts,
	     any_ruled = false;
	EACH (site, profile->network.allow) {
		all_ruled &= site->requests != NULL;
		any_ruled |= site->requests != NULL;
	}
	if (all_ruled)
		return (struct grade){ENFORCED, has_egress(profile) ? "each site has request rules"
		                                                    : "no site can be acted on"};
	if (profile->agent.json || any_ruled)
		return (struct grade){LEFT, "some site has no request rules",
		                      "network.allow[].requests"};
	return (struct grade){MISSING, "any request to an allowed site passes",
	                      "network.allow[].requests"};
}

static struct grade safety_checks(const struct profile_settings *profile)
{
	if (passes_key(profile))
		return (struct grade){LEFT, "the gate does not see the model's replies", "apis"};
	return (struct grade){ENFORCED, api_keys_have_model(profile) ? "the gate holds them"
	                                                             : "no model is called"};
}

/* On such a route the gate cannot know a call's cost before it is sent. */
static bool adds_model_route(const struct profile_settings *profile)
{
	EACH (api, profile->apis)
		JSON_EACH (rule, strcmp(api->kind, "header") == 0 ? NULL : api->requests)
			if (text_starts_with(rule->valuestring, "allow") &&
			    !text_starts_with(rule->valuestring, "allow GET "))
				return true;
	return false;
}

static struct grade ceilings(const struct profile_settings *profile)
{
	if (passes_key(profile))
		return (struct grade){MISSING, "only time is limited", "apis"};
	if (api_keys_budget_is_idle(profile))
		return (struct grade){MISSING, "no API can enforce the budget", "apis[].kind"};
	if (api_keys_have_model(profile) && !profile->budget.usd.given &&
	    !profile->budget.tokens.given)
		return (struct grade){MISSING, "turns and time are limited, and cost is not",
		                      "budget.usd"};
	if (adds_model_route(profile))
		return (struct grade){
			LEFT, "on an added route, a call that reports no usage may cost more",
			"apis[].requests"};
	return (struct grade){ENFORCED, api_keys_have_model(profile)
	                                        ? "all three have a ceiling"
	                                        : "there is a deadline, and no model is called"};
}

static bool lets_images_out(const struct output_settings *rule)
{
	static const char *const endings[] = {".avif", ".bmp", ".gif", ".heic", ".jp",
	                                      ".png",  ".svg", ".tif", ".webp"};
	JSON_EACH (type, rule->type)
		if (text_starts_with(type->valuestring, "image/") || type->valuestring[0] == '*')
			return true;
	if (rule->type || rule->schema)
		return false;
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (strcasestr(rule->match, endings[i]))
			return true;
	return text_ends_with(rule->match, "*");
}

static struct grade logs(const struct profile_settings *profile)
{
	EACH (rule, profile->outputs) {
		if (lets_images_out(rule))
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
	return private_check(real ? real : plain, homes, host_current()->state_dir,
	                     &(struct error){0}) < 0 ||
	       text_ends_with(plain, ".sock") ||
	       (stat(written, &status) == 0 && !S_ISDIR(status.st_mode) &&
	        !S_ISREG(status.st_mode));
}

static struct grade files(const struct profile_settings *profile)
{
	AUTO_LIST struct list homes = {0};
	private_find_homes(&homes, &(struct error){0});
	EACH (mount, profile->mounts)
		if (is_refused(mount->from, &homes))
			return (struct grade){
				MISSING, "a mount names such a place, so a run would be refused",
				"mounts"};
	return (struct grade){ENFORCED, "no mount names such a place"};
}

static struct grade verified(const struct profile_settings *profile)
{
	EACH (rule, profile->outputs)
		if (rule->required)
			return (struct grade){ENFORCED, "an output is required and checked"};
	if (json_first(profile->agent.verify.json))
		return (struct grade){LEFT, "the agent checks the application",
		                      "outputs[].required"};
	return (struct grade){MISSING, "the payload's exit status is taken on trust",
	                      "outputs[].required"};
}

static struct grade kill_switch(const struct profile_settings *profile)
{
	(void)profile;
	return (struct grade){ENFORCED, "a signal, a stop file, or paddock kill"};
}

static const struct {
	const char *name;
	struct grade (*grade)(const struct profile_settings *profile);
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

cJSON *checklist_grade(const struct profile_settings *profile)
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

static void add_source(struct list *needed, const char *variable, const char *credential)
{
	if (variable)
		list_format(needed, "the variable %s", variable);
	else if (credential)
		list_format(needed, "the credential %s", credential);
}

struct list checklist_still_needed(const struct profile_settings *profile)
{
	struct list needed = {0};
	if (!profile->command.count && !profile->image)
		list_add(&needed, "a command");
	if (profile->agent.json) {
		AUTO_LIST struct list missing = agent_missing_keys(&profile->agent);
		EACH (key, missing)
			list_format(&needed, "--%s", *key);
		if (!has_egress(profile))
			list_add(&needed, "--allow");
		if (!agent_find_api(profile))
			list_format(&needed, AGENT_NEEDED_API, agent_api_kind(&profile->agent));
	}
	EACH (api, profile->apis)
		add_source(&needed, api->key.env, api->key.credential);
	AUTO_DECLARED struct declared_secrets secrets = secrets_declared(profile);
	EACH (source, secrets)
		add_source(&needed, source->env, source->credential);
	return needed;
}

static void warn_of_tag(struct list *warnings, const char *name)
{
	AUTO_FREE char *repository = image_name_repository(name);
	if (repository && !image_name_pin(name))
		list_format(warnings,
		            "the image %s is not pinned, and a tag can be moved; name its digest, "
		            "which `paddock image pull` prints",
		            name);
}

struct list checklist_warnings(const struct profile_settings *profile)
{
	struct list warnings = api_keys_warnings(profile);
	if (profile->image)
		warn_of_tag(&warnings, profile->image);
	EACH (name, profile->images)
		warn_of_tag(&warnings, *name);
	return warnings;
}

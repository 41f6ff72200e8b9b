#include "supervisor/workload/agent.h"

#include "policy/rules/ruleset.h"
#include "policy/rules/url.h"
#include "protocol/gate.h"
#include "supervisor/profile/apis.h"
#include "supervisor/profile/keys.h"
#include "supervisor/run/helper.h"

#include <string.h>

static int check_start(const cJSON *profile, struct error *err)
{
	struct url url;
	AUTO(ruleset_free) struct ruleset rules = {0};
	const char *written = json_text(profile, "agent.url", "");
	AUTO_FREE char *text = mem_strndup(written, strcspn(written, "#"));
	if (!url_parse(text, &url) || !url.scheme)
		return error_invalid(
			err, "--url: \"%.200s\" is not an http or https URL with an ASCII host",
			text);
	TRY(ruleset_load(&rules, json_get(profile, "network"), err));
	struct verdict verdict = ruleset_judge(&rules, &url.target.host, url.target.port);
	if (verdict.schemes & (url.scheme | SCHEME_TCP) ||
	    (json_flag(profile, "network.ask_hosts") && !verdict.denied))
		return 0;
	AUTO_FREE char *remedy = denial_remedy(verdict.denied ? DENIAL_RULE : DENIAL_HOST,
	                                       url.target.host.text, url.target.port, url.scheme);
	return error_invalid(err, "the start URL is outside the allowlist (%s)", remedy);
}

static int check_task(const cJSON *profile, struct error *err)
{
	static const char *const needed[] = {"model", "url", "task"};
	const cJSON *agent = json_get(profile, "agent");
	AUTO_JSON cJSON *secrets = secrets_declared(profile);
	for (size_t i = 0; i < COUNT_OF(needed); i++)
		if (!json_get(agent, needed[i]))
			return error_invalid(err,
			                     "the agent needs --%s, or agent.%s in the profile",
			                     needed[i], needed[i]);
	const char *state = json_text(agent, "storage_state", NULL);
	if (state && !cJSON_GetObjectItemCaseSensitive(secrets, state))
		return error_invalid(err, "agent.storage_state needs --secret %s=@FILE", state);
	JSON_EACH (login, json_get(agent, "secrets"))
		if (!cJSON_GetObjectItemCaseSensitive(secrets, login->string))
			return error_invalid(err, "agent.secrets needs --secret %s", login->string);
	return check_start(profile, err);
}

int agent_add(struct mounts *mounts, const cJSON *profile, struct error *err)
{
	TRY(check_task(profile, err));
	AUTO_JSON cJSON *seen = setting_select(profile_keys, profile, SETTING_FOR_AGENT);
	AUTO_JSON cJSON *settings = cJSON_DetachItemFromObjectCaseSensitive(seen, "agent");
	json_set(settings, "network", cJSON_DetachItemFromObjectCaseSensitive(seen, "network"));
	JSON_EACH (entry, json_get(profile, "apis"))
		if (!json_get(settings, "api") &&
		    strcmp(json_text(entry, "kind", ""), "openai") == 0) {
			cJSON *api = setting_select(apis_entry_keys, entry, SETTING_FOR_AGENT);
			json_set_text(json_set(settings, "api", api), "variable",
			              apis_variable_of(entry));
		}
	if (!json_get(settings, "api"))
		return error_invalid(err,
		                     "the agent needs an entry of kind \"openai\" in \"apis\"");
	AUTO_FREE char *text = json_format(settings, false);
	root_add(&mounts->plan->root, ROOT_FILE, "/run/agent.json", text);
	AUTO_FREE char *folder = helper_data_folder("agent", "dist/main.js");
	if (!folder)
		return error_set(err, ENOENT,
		                 "the agent is not built; run `make agent`, or install.sh --agent");
	return mounts_add(mounts, folder, "/opt/paddock-agent", err);
}

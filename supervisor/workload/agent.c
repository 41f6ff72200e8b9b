#include "supervisor/workload/agent.h"

#include "base/path.h"
#include "policy/rules/ruleset.h"
#include "policy/rules/url.h"
#include "protocol/gate.h"
#include "supervisor/common/install.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/providers.h"
#include "supervisor/profile/variables.h"

#include <string.h>

#define UPLOADS "/run/uploads"

static int check_start(const struct profile_settings *profile, struct error *err)
{
	struct url url;
	AUTO(ruleset_free) struct ruleset rules = {0};
	const char *written = profile->agent.url;
	AUTO_FREE char *text = mem_strndup(written, strcspn(written, "#"));
	if (!url_parse(text, &url) || !url.scheme)
		return error_invalid(
			err, "--url: \"%.200s\" is not an http or https URL with an ASCII host",
			text);
	TRY(ruleset_load(&rules, profile->network.json, err));
	struct verdict verdict = ruleset_judge(&rules, &url.target.host, url.target.port);
	if (verdict.schemes & (url.scheme | SCHEME_TCP) ||
	    (profile->network.ask_hosts && !verdict.denied))
		return 0;
	AUTO_FREE char *remedy = denial_remedy(verdict.denied ? DENIAL_RULE : DENIAL_HOST,
	                                       url.target.host.text, url.target.port, url.scheme);
	return error_invalid(err, "the start URL is outside the allowlist (%s)", remedy);
}

static bool declares_secret(const struct profile_settings *profile, const char *name)
{
	AUTO_DECLARED struct declared_secrets declared = secrets_declared(profile);
	EACH (source, declared)
		if (strcmp(source->name, name) == 0)
			return true;
	return false;
}

struct list agent_missing_keys(const struct agent_settings *agent)
{
	struct list missing = {0};
	if (!agent->model)
		list_add(&missing, "model");
	if (!agent->url)
		list_add(&missing, "url");
	if (!agent->task)
		list_add(&missing, "task");
	return missing;
}

const char *agent_api_kind(const struct agent_settings *agent)
{
	return provider_kind(agent->provider, agent->model);
}

static const struct api_settings *first_of_kind(const struct profile_settings *profile,
                                                const char *kind)
{
	EACH (entry, profile->apis)
		if (strcmp(entry->kind, kind) == 0)
			return entry;
	return NULL;
}

const struct api_settings *agent_find_api(const struct profile_settings *profile)
{
	const struct api_settings *entry = first_of_kind(profile, agent_api_kind(&profile->agent));
	if (entry || profile->agent.provider)
		return entry;
	/* A gateway serves every maker's models through OpenAI's API. */
	return first_of_kind(profile, "openai");
}

/* Mounts each file, and adds its name and its path inside to `uploads`. */
static int add_uploads(struct mounts *mounts, const struct agent_settings *agent, cJSON *uploads,
                       struct error *err)
{
	EACH (path, agent->uploads) {
		AUTO_FREE char *plain = path_normalise("/", *path);
		const char *name = path_name(plain);
		if (cJSON_GetObjectItemCaseSensitive(uploads, name))
			return error_invalid(err, "two files are called \"%.200s\"; rename one",
			                     name);
		AUTO_FREE char *target = path_join(UPLOADS, name);
		TRY(mounts_add(mounts, *path, target, err));
		if (root_find(&mounts->plan->sandbox.root, target)->kind == ROOT_OVERLAY)
			return error_invalid(err, "%.200s is a folder; name each file", *path);
		cJSON_AddStringToObject(uploads, name, target);
	}
	return 0;
}

static int check_task(const struct profile_settings *profile, struct error *err)
{
	const struct agent_settings *agent = &profile->agent;
	AUTO_LIST struct list missing = agent_missing_keys(agent);
	if (missing.count)
		return error_invalid(err, "the agent needs --%s, or agent.%s in the profile",
		                     missing.items[0], missing.items[0]);
	if (agent->storage_state && profile->login)
		return error_invalid(err, "give --login or agent.storage_state, not both");
	if (agent->storage_state && !declares_secret(profile, agent->storage_state))
		return error_invalid(err, "agent.storage_state needs --secret %s=@FILE",
		                     agent->storage_state);
	EACH (login, agent->secrets)
		if (!declares_secret(profile, login->name))
			return error_invalid(err, "agent.secrets needs --secret %s", login->name);
	return check_start(profile, err);
}

int agent_add(struct mounts *mounts, const struct profile_settings *profile, struct error *err)
{
	TRY(check_task(profile, err));
	const struct api_settings *entry = agent_find_api(profile);
	if (!entry)
		return error_invalid(
			err, "the agent needs " AGENT_NEEDED_API ", or another agent.provider",
			agent_api_kind(&profile->agent));
	AUTO_JSON cJSON *seen = setting_select(profile_keys, profile->json, SETTING_FOR_AGENT);
	AUTO_JSON cJSON *settings = cJSON_DetachItemFromObjectCaseSensitive(seen, "agent");
	json_set(settings, "network", cJSON_DetachItemFromObjectCaseSensitive(seen, "network"));
	json_set_text(settings, "provider", entry->kind);
	if (mounts->plan->camera)
		json_set_count(settings, "camera_port", CAMERA_AGENT_PORT);
	cJSON *uploads = json_set(settings, "uploads", cJSON_CreateObject());
	if (add_uploads(mounts, &profile->agent, uploads, err) < 0)
		return error_context(err, "agent.uploads");
	cJSON *api = setting_select(api_keys, entry->json, SETTING_FOR_AGENT);
	json_set_text(json_set(settings, "api", api), "variable", variable_of_api(entry));
	AUTO_FREE char *text = json_format(settings, false);
	root_add(&mounts->plan->sandbox.root, ROOT_FILE, "/run/agent.json", text);
	AUTO_FREE char *folder = install_data_folder("agent", "dist/main.js");
	if (!folder)
		return error_set(err, ENOENT,
		                 "the agent is not built; run `make agent`, or install.sh --agent");
	return mounts_add(mounts, folder, "/opt/paddock-agent", err);
}

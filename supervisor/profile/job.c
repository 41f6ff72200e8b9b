#include "supervisor/profile/job.h"

#include "base/text.h"
#include "base/units.h"
#include "policy/rules/ruleset.h"
#include "supervisor/image/name.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/profile.h"

#include <string.h>

#define WHAT_A_JOB_SETS \
	"a job sets only id, command, env, task, labels, cdp and outputs that have no schema, " \
	"and " \
	"narrows limits, budget, network.allow and network.deny, and may choose an image of the " \
	"base's"

static int refuse(const char *key, const char *member, struct error *err)
{
	return error_set(err, EPERM, "%s%s%s is the base profile's to set; " WHAT_A_JOB_SETS, key,
	                 member ? "." : "", member ? member : "");
}

static int check_ceilings(const cJSON *job, const cJSON *profile, const char *group,
                          struct narrowing words, struct error *err)
{
	const cJSON *ceilings = json_get(profile, group);
	JSON_EACH (value, json_get(job, group)) {
		const cJSON *ceiling = json_get(ceilings, value->string);
		double max = ceiling ? ceiling->valuedouble
		             : strcmp(value->string, "scratch") == 0
		                     ? json_number(ceilings, "memory") / 2
		                     : value->valuedouble;
		if (value->valuedouble > max)
			return error_set(err, EPERM,
			                 "%s.%s: %.15g is over %s's %.15g; %s can only lower it",
			                 group, value->string, value->valuedouble, words.bound, max,
			                 words.who);
	}
	return 0;
}

/* The base's own rules stay in force, and with them its request rules. */
static int narrow_hosts(cJSON *network, const cJSON *profile, struct narrowing words,
                        struct error *err)
{
	AUTO(ruleset_free) struct ruleset base = {0};
	TRY(ruleset_load(&base, json_get(profile, "network"), err));
	JSON_EACH (entry, json_get(network, "allow")) {
		struct rule rule;
		if (!cJSON_IsString(entry))
			return refuse("network.allow", "requests", err);
		TRY(rule_parse(entry->valuestring, &rule, err));
		if (!ruleset_covers(&base, &rule))
			return error_set(err, EPERM,
			                 "network.allow: %s does not allow all of %s; %s can only "
			                 "narrow its hosts",
			                 words.bound, entry->valuestring, words.who);
	}
	if (json_get(network, "allow"))
		json_set(network, "only",
		         cJSON_DetachItemFromObjectCaseSensitive(network, "allow"));
	return 0;
}

int job_narrow(cJSON *job, const cJSON *profile, struct narrowing words, struct error *err)
{
	TRY(check_ceilings(job, profile, "limits", words, err));
	TRY(check_ceilings(job, profile, "budget", words, err));
	TRY(check_ceilings(job, profile, "pool", words, err));
	return narrow_hosts(json_get(job, "network"), profile, words, err);
}

/* A variable of the base may be a setting that its command relies on, or the way to a key. */
static int check_variables(const cJSON *job, const cJSON *profile, struct error *err)
{
	AUTO_LIST struct list passed = json_strings(profile, "pass_env");
	JSON_EACH (variable, json_get(job, "env"))
		if (list_has(&passed, variable->string) ||
		    cJSON_GetObjectItemCaseSensitive(json_get(profile, "secret_env"),
		                                     variable->string))
			return refuse("env", variable->string, err);
	return 0;
}

static int check_image(const cJSON *job, const cJSON *profile, struct error *err)
{
	const char *name = json_text(job, "image", NULL);
	if (!name || strcmp(name, json_text(profile, "image", "")) == 0)
		return 0;
	AUTO_LIST struct list choices = json_strings(profile, "images");
	AUTO_FREE char *repository = image_name_repository(name);
	AUTO_FREE char *any_tag = mem_format("%s:*", repository ? repository : "");
	if (list_has(&choices, name) || list_has(&choices, any_tag))
		return 0;
	if (!choices.count)
		return refuse("image", NULL, err);
	AUTO_FREE char *listed = list_join(&choices, ", ");
	return error_set(err, EPERM,
	                 "image: the base profile does not list %.300s; a job may choose %.900s",
	                 name, listed);
}

static int check(cJSON *job, const cJSON *profile, struct error *err)
{
	AUTO_FREE char *forbidden = setting_first_without(profile_keys, job, SETTING_FOR_JOBS);
	if (forbidden)
		return refuse(forbidden, NULL, err);
	TRY(check_variables(job, profile, err));
	TRY(check_image(job, profile, err));
	return job_narrow(job, profile,
	                  (struct narrowing){.who = "a job", .bound = "the base profile"}, err);
}

static int take_text(cJSON *written, const char *key, char **text, struct error *err)
{
	AUTO_JSON cJSON *value = cJSON_DetachItemFromObjectCaseSensitive(written, key);
	if (value && !cJSON_IsString(value))
		return error_invalid(err, "%s: expected a string, not %s", key,
		                     json_type_name(value));
	*text = value ? mem_strdup(value->valuestring) : NULL;
	return 0;
}

/* A task is the bundled agent's, or else a variable for the base's own command. */
static void place_task(cJSON *job, cJSON *profile, const char *task)
{
	AUTO_JSON cJSON *agent = cJSON_DetachItemFromObjectCaseSensitive(job, "agent");
	task = task ? task : json_text(agent, "task", NULL);
	if (!task)
		return;
	bool for_agent = json_get(profile, "agent");
	AUTO_JSON cJSON *over = cJSON_CreateObject();
	json_set_text(cJSON_AddObjectToObject(over, for_agent ? "agent" : "env"),
	              for_agent ? "task" : "PADDOCK_TASK", task);
	profile_override(profile, over);
}

/* Takes the id and the task out of `written`, and brings the rest into the canonical form. */
static int read_job(cJSON *written, char **id, char **task, cJSON **job, struct error *err)
{
	if (!cJSON_IsObject(written))
		return setting_wrong_type(written, "an object", err);
	TRY(take_text(written, "id", id, err));
	TRY(take_text(written, "task", task, err));
	return setting_read_object(profile_keys, written, "/", job, err);
}

int job_parse(struct buffer *text, cJSON **job, struct error *err)
{
	AUTO_JSON cJSON *written = NULL;
	AUTO_FREE char *id = NULL;
	AUTO_FREE char *task = NULL;
	TRY(text_decode(text, err));
	TRY(json_parse(buffer_text(text), &written, err));
	TRY(read_job(written, &id, &task, job, err));
	if (id)
		json_set_text(*job, "id", id);
	if (task)
		json_set_text(*job, "task", task);
	return 0;
}

int job_apply(cJSON *parsed, cJSON *profile, char **id, struct error *err)
{
	AUTO_JSON cJSON *job = NULL;
	AUTO_FREE char *task = NULL;
	TRY(read_job(parsed, id, &task, &job, err));
	TRY(check(job, profile, err));
	place_task(job, profile, task);
	profile_override(profile, job);
	return 0;
}

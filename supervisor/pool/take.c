#include "supervisor/pool/take.h"

#include "base/text.h"
#include "supervisor/profile/job.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/profile.h"
#include "supervisor/record/parser.h"

#include <stdlib.h>
#include <string.h>

/* A taker's secret is read as a profile's is, from a variable whose name starts with this. */
#define SECRET_PREFIX "PADDOCK_TAKEN_"

enum taker { ANY_TAKER, ROOT_OR_OPENER, OPENER };

/* What can still change in a sandbox that is up, and who may ask for it. */
static const struct {
	const char *path;
	enum taker least;
} late_keys[] = {
	{"id"},
	{"again"},
	{"repeat_approved", ROOT_OR_OPENER},
	{"labels"},
	{"network.allow"},
	{"network.deny"},
	{"limits.time"},
	{"limits.idle"},
	{"limits.transfer"},
	{"budget.turns"},
	{"budget.tokens"},
	{"budget.usd"},
	{"secrets", OPENER},
	{"secret_env", OPENER},
	{"login", OPENER},
};

static int check_keys(const cJSON *object, const char *prefix, enum taker taker, struct error *err)
{
	if (!cJSON_IsObject(object))
		return setting_wrong_type(object, "an object", err);
	JSON_EACH (value, object) {
		AUTO_FREE char *path = mem_format("%s%s", prefix, value->string);
		AUTO_FREE char *inner = mem_format("%s.", path);
		size_t i = 0;
		while (i < COUNT_OF(late_keys) && strcmp(late_keys[i].path, path) != 0 &&
		       !text_starts_with(late_keys[i].path, inner))
			i++;
		if (strchr(value->string, '.'))
			return error_invalid(err, "%.80s: write a key's parts as nested objects",
			                     path);
		if (i == COUNT_OF(late_keys))
			return error_set(
				err, EPERM,
				"%.80s cannot change in a sandbox that is up; give it to the pool",
				path);
		if (taker < late_keys[i].least)
			return error_set(err, EPERM,
			                 "%s is not for the taker of a job's sandbox to set", path);
		if (strcmp(late_keys[i].path, path) != 0)
			TRY(check_keys(value, inner, taker, err));
	}
	return 0;
}

static int take_flag(cJSON *request, const char *key, bool *flag, struct error *err)
{
	AUTO_JSON cJSON *value = cJSON_DetachItemFromObjectCaseSensitive(request, key);
	*flag = cJSON_IsTrue(value);
	return value && !cJSON_IsBool(value) ? error_invalid(err, "%s: expected true or false", key)
	                                     : 0;
}

static int take_id(cJSON *request, struct claim *claim, struct error *err)
{
	AUTO_JSON cJSON *id = cJSON_DetachItemFromObjectCaseSensitive(request, "id");
	if (!id)
		return 0;
	if (!cJSON_IsString(id))
		return error_invalid(err, "id: expected a string, not %s", json_type_name(id));
	TRY(record_check_id(id->valuestring, err));
	claim_set_id(claim, mem_strdup(id->valuestring));
	claim->options.id = claim->id;
	return 0;
}

/* Puts each value in a variable, and that variable's name in its place. */
static int move_secrets(cJSON *request, const char *key, struct error *err)
{
	const cJSON *values = json_get(request, key);
	if (!values)
		return 0;
	AUTO_JSON cJSON *sources = cJSON_CreateObject();
	if (!cJSON_IsObject(values))
		return error_invalid(err, "%s: expected an object from names to values", key);
	JSON_EACH (value, values) {
		AUTO_FREE char *variable = mem_format(SECRET_PREFIX "%s", value->string);
		const char *text = cJSON_GetStringValue(value), *earlier = getenv(variable);
		if (text && earlier && strcmp(earlier, text) != 0)
			return error_invalid(err, "%s: %.80s is given two values", key,
			                     value->string);
		if (!text || !*text || setenv(variable, text, true) < 0)
			return error_invalid(
				err, "%s: %.80s needs a plain name, and a string that is not empty",
				key, value->string);
		json_set_text(json_set(sources, value->string, cJSON_CreateObject()), "env",
		              variable);
	}
	json_set(request, key, mem_take(&sources));
	return 0;
}

/* A secret that the pool also sets as a variable would otherwise keep the pool's value. */
static void replace_variables(const cJSON *secrets, cJSON *variables)
{
	JSON_EACH (secret, secrets)
		if (cJSON_GetObjectItemCaseSensitive(variables, secret->string))
			json_set(variables, secret->string, cJSON_Duplicate(secret, true));
}

int take_apply(struct buffer *text, struct claim *claim, struct error *err)
{
	struct run_options *options = &claim->options;
	enum taker taker = options->submitter || options->is_for_model ? ANY_TAKER
	                   : options->base                             ? ROOT_OR_OPENER
	                                                               : OPENER;
	AUTO_JSON cJSON *request = NULL;
	AUTO_JSON cJSON *changes = NULL;
	TRY(parser_run(parser_value, text, &request, err));
	TRY(check_keys(request, "", taker, err));
	if (options->is_for_model && json_first(request))
		return error_set(err, EPERM,
		                 "this connection cannot change the sandbox's settings");
	TRY(take_id(request, claim, err));
	TRY(take_flag(request, "again", &options->again, err));
	TRY(take_flag(request, "repeat_approved", &options->repeats_approved, err));
	TRY(move_secrets(request, "secrets", err));
	TRY(move_secrets(request, "secret_env", err));
	TRY(setting_read_object(profile_keys, request, "/", &changes, err));
	TRY(job_narrow(changes, options->profile,
	               (struct narrowing){.who = "a taker", .bound = "the pool"}, err));
	profile_override(options->profile, changes);
	replace_variables(json_get(changes, "secrets"), json_get(options->profile, "secret_env"));
	return 0;
}

int take_rehearse(struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	AUTO_JSON cJSON *request = NULL;
	buffer_add_text(&text, "{}");
	return parser_run(parser_value, &text, &request, err);
}

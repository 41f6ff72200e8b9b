#include "supervisor/profile/keys.h"

#include "base/text.h"
#include "base/units.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/profile/agent.h"
#include "supervisor/profile/apis.h"
#include "supervisor/profile/network.h"
#include "supervisor/profile/outputs.h"

#include <ctype.h>
#include <string.h>

#define DAY_S 86400.0

enum { MAX_NAME_LENGTH = 128 };

const char *profile_builtin_name(const char *text)
{
	AUTO_FREE char *name = text_trim(text);
	for (const struct builtin_profile *profile = builtin_profiles; profile->name; profile++)
		if (strcasecmp(profile->name, name) == 0)
			return profile->name;
	return NULL;
}

static int read_version(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsNumber(input.value))
		return setting_wrong_type(input.value, "a number", err);
	if (input.value->valuedouble != PROFILE_VERSION)
		return error_invalid(err, "this Paddock reads version %d of the format, not %g",
		                     PROFILE_VERSION, input.value->valuedouble);
	*out = cJSON_CreateNumber(PROFILE_VERSION);
	return 0;
}

static int read_policy(struct setting_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	for (const struct builtin_filter *filter = builtin_filters; text && filter->name; filter++)
		if (strcasecmp(filter->name, text) == 0) {
			*out = cJSON_CreateString(filter->name);
			return 0;
		}
	return setting_path(input, out, err);
}

static int read_browser(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value) && !cJSON_IsBool(input.value))
		return setting_wrong_type(input.value, "true, false or a path", err);
	return cJSON_IsBool(input.value) ? setting_flag(input, out, err)
	                                 : setting_path(input, out, err);
}

static int check_variable(const char *name, struct error *err)
{
	if (*name && !strpbrk(name, "= \t\r\n"))
		return 0;
	return error_invalid(err, "\"%.80s\" is not the name of a variable", name);
}

static int check_plain_name(const char *name, struct error *err)
{
	size_t length = 0;
	while (isalnum((unsigned char)name[length]) ||
	       (name[length] && strchr(length ? "_.-" : "_", name[length])))
		length++;
	if (length && length <= MAX_NAME_LENGTH && !name[length])
		return 0;
	return error_invalid(err,
	                     "\"%.80s\" is not a valid name; use up to %d letters, digits, dots, "
	                     "dashes and underscores",
	                     name, MAX_NAME_LENGTH);
}

static int read_variable(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *name = NULL;
	TRY(setting_word(input, &name, err));
	TRY(check_variable(name->valuestring, err));
	*out = mem_take(&name);
	return 0;
}

static const struct setting mount_keys[] = {
	{"from", setting_path, .required = true},
	{"to", setting_inner_path},
	{0},
};

/* "SRC", "SRC:DST", or as in Docker, either with ":ro". */
static int read_mount_shorthand(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value))
		return setting_wrong_type(input.value, "an object with \"from\" and \"to\"", err);
	AUTO_FREE char *text = mem_strdup(input.value->valuestring);
	if (text_ends_with(text, ":rw"))
		return error_invalid(err,
		                     "every mount is read-only; the payload writes to /downloads");
	if (text_ends_with(text, ":ro"))
		text[strlen(text) - strlen(":ro")] = '\0';
	AUTO_JSON cJSON *mount = cJSON_CreateObject();
	char *colon = strrchr(text, ':');
	if (colon) {
		*colon = '\0';
		json_set(mount, "to", cJSON_CreateString(colon + 1));
	}
	json_set(mount, "from", cJSON_CreateString(text));
	return setting_read_object(mount_keys, mount, input.base, out, err);
}

static const struct setting limit_keys[] = {
	{"memory", setting_size, .min = 4 * MIB, .max = SETTING_MAX_BYTES},
	{"cpus", setting_number, .min = 0.01, .max = 4096},
	{"pids", setting_count, .min = 1, .max = 4194304},
	{"time", setting_time, .min = 0.001, .max = SETTING_MAX_SECONDS},
	{"grace", setting_time, .max = DAY_S},
	{"downloads", setting_size, .min = 1, .max = SETTING_MAX_BYTES},
	{"scratch", setting_size, .min = 1, .max = SETTING_MAX_BYTES},
	{"shm", setting_size, .min = 1, .max = SETTING_MAX_BYTES},
	{"log", setting_size, .max = SETTING_MAX_BYTES},
	{"debug", setting_size, .min = 1, .max = SETTING_MAX_BYTES},
	{"transfer", setting_size, .min = 1, .max = SETTING_MAX_BYTES},
	{0},
};

const struct setting profile_keys[] = {
	{"version", read_version, SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"extends", setting_word, SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"command", setting_text, .shape = SETTING_LIST, .replaces = true,
         SETTING_USES(IDENTITY, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"workdir", setting_inner_path, SETTING_USES(IDENTITY, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"env", setting_text, .shape = SETTING_MAP, .check_name = check_variable,
         SETTING_USES(IDENTITY, JOB_SETS, CHECKS, NO_AGENT)},
	{"pass_env", read_variable, .shape = SETTING_LIST,
         SETTING_USES(IDENTITY, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"mounts", read_mount_shorthand, mount_keys, SETTING_LIST,
         SETTING_USES(IDENTITY, BASE_ONLY, CHECKS, NO_AGENT)},
	{"runtimes", setting_path, .shape = SETTING_LIST,
         SETTING_USES(IDENTITY, BASE_ONLY, CHECKS, NO_AGENT)},
	{"root", setting_path, SETTING_USES(IDENTITY, BASE_ONLY, CHECKS, NO_AGENT)},
	{"browser", read_browser, SETTING_USES(ONCE_DONE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"seccomp", read_policy, SETTING_USES(MAY_CHANGE, BASE_ONLY, CHECKS, NO_AGENT)},
	{"limits", .fields = limit_keys, SETTING_USES(MAY_CHANGE, JOB_SETS, CHECKS, NO_AGENT)},
	{"network", .fields = network_keys, SETTING_BY_MEMBER},
	{"apis", .fields = apis_entry_keys, SETTING_LIST, SETTING_BY_MEMBER},
	{"budget", .fields = apis_budget_keys, SETTING_BY_MEMBER},
	{"approval", .fields = apis_approval_keys,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"display", setting_flag, SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"agent", .fields = agent_keys, SETTING_BY_MEMBER},
	{"require_browser_sandbox", setting_flag,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"secrets", .fields = setting_source_keys, SETTING_MAP, .check_name = check_plain_name,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"secret_env", .fields = setting_source_keys, SETTING_MAP, .check_name = check_plain_name,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"redact", setting_text, .shape = SETTING_LIST,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"redact_stdout", setting_choice, .choices = "all declared none",
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"labels", setting_text, .shape = SETTING_MAP, .check_name = check_plain_name,
         SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"outputs", outputs_read_shorthand, outputs_keys, SETTING_LIST, SETTING_BY_MEMBER},
	{0},
};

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

enum { LONGEST_NAME = 128 };

const char *keys_builtin_profile(const char *text)
{
	AUTO_FREE char *name = text_trim(text);
	for (const struct builtin_profile *profile = builtin_profiles; profile->name; profile++)
		if (strcasecmp(profile->name, name) == 0)
			return profile->name;
	return NULL;
}

static int read_version(struct key_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsNumber(input.value))
		return key_wrong_type(input.value, "a number", err);
	if (input.value->valuedouble != PROFILE_VERSION)
		return error_invalid(err, "this Paddock reads version %d of the format, not %g",
		                     PROFILE_VERSION, input.value->valuedouble);
	*out = cJSON_CreateNumber(PROFILE_VERSION);
	return 0;
}

static int read_policy(struct key_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	for (const struct builtin_filter *filter = builtin_filters; text && filter->name; filter++)
		if (strcasecmp(filter->name, text) == 0) {
			*out = cJSON_CreateString(filter->name);
			return 0;
		}
	return key_path(input, out, err);
}

static int read_browser(struct key_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value) && !cJSON_IsBool(input.value))
		return key_wrong_type(input.value, "true, false or a path", err);
	return cJSON_IsBool(input.value) ? key_flag(input, out, err) : key_path(input, out, err);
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
	if (length && length <= LONGEST_NAME && !name[length])
		return 0;
	return error_invalid(err,
	                     "\"%.80s\" is not a valid name; use up to %d letters, digits, dots, "
	                     "dashes and underscores",
	                     name, LONGEST_NAME);
}

static int read_variable(struct key_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *name = NULL;
	TRY(key_word(input, &name, err));
	TRY(check_variable(name->valuestring, err));
	*out = mem_take(&name);
	return 0;
}

static const struct key mount_keys[] = {
	{"from", key_path, .required = true},
	{"to", key_inner_path},
	{0},
};

/* "SRC", "SRC:DST", or as in Docker, either with ":ro". */
static int read_mount_shorthand(struct key_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value))
		return key_wrong_type(input.value, "an object with \"from\" and \"to\"", err);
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
	return key_read_object(mount_keys, mount, input.base, out, err);
}

static const struct key limit_keys[] = {
	{"memory", key_size, .least = 4 * MIB, .most = KEY_MOST_BYTES},
	{"cpus", key_number, .least = 0.01, .most = 4096},
	{"pids", key_count, .least = 1, .most = 4194304},
	{"time", key_time, .least = 0.001, .most = KEY_MOST_SECONDS},
	{"grace", key_time, .most = DAY_S},
	{"downloads", key_size, .least = 1, .most = KEY_MOST_BYTES},
	{"scratch", key_size, .least = 1, .most = KEY_MOST_BYTES},
	{"shm", key_size, .least = 1, .most = KEY_MOST_BYTES},
	{"log", key_size, .most = KEY_MOST_BYTES},
	{"debug", key_size, .least = 1, .most = KEY_MOST_BYTES},
	{"transfer", key_size, .least = 1, .most = KEY_MOST_BYTES},
	{0},
};

const struct key profile_keys[] = {
	{"version", read_version, KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"extends", key_word, KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"command", key_text, .shape = KEY_LIST, .replaces = true,
         KEY_USES(IDENTITY, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"workdir", key_inner_path, KEY_USES(IDENTITY, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"env", key_text, .shape = KEY_MAP, .check_name = check_variable,
         KEY_USES(IDENTITY, JOB_SETS, CHECKS, NO_AGENT)},
	{"pass_env", read_variable, .shape = KEY_LIST,
         KEY_USES(IDENTITY, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"mounts", read_mount_shorthand, mount_keys, KEY_LIST,
         KEY_USES(IDENTITY, BASE_ONLY, CHECKS, NO_AGENT)},
	{"runtimes", key_path, .shape = KEY_LIST, KEY_USES(IDENTITY, BASE_ONLY, CHECKS, NO_AGENT)},
	{"root", key_path, KEY_USES(IDENTITY, BASE_ONLY, CHECKS, NO_AGENT)},
	{"browser", read_browser, KEY_USES(ONCE_DONE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"seccomp", read_policy, KEY_USES(MAY_CHANGE, BASE_ONLY, CHECKS, NO_AGENT)},
	{"limits", .fields = limit_keys, KEY_USES(MAY_CHANGE, JOB_SETS, CHECKS, NO_AGENT)},
	{"network", .fields = network_keys, KEY_BY_MEMBER},
	{"apis", .fields = apis_entry_keys, KEY_LIST, KEY_BY_MEMBER},
	{"budget", .fields = apis_budget_keys, KEY_BY_MEMBER},
	{"approval", .fields = apis_approval_keys,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"display", key_flag, KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"agent", .fields = agent_keys, KEY_BY_MEMBER},
	{"require_browser_sandbox", key_flag, KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"secrets", .fields = key_source_keys, KEY_MAP, .check_name = check_plain_name,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"secret_env", .fields = key_source_keys, KEY_MAP, .check_name = check_plain_name,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"redact", key_text, .shape = KEY_LIST,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"redact_stdout", key_choice, .choices = "all declared none",
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"labels", key_text, .shape = KEY_MAP, .check_name = check_plain_name,
         KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"outputs", outputs_read_shorthand, outputs_keys, KEY_LIST, KEY_BY_MEMBER},
	{0},
};

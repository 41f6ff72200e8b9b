#include "supervisor/profile/outputs.h"

#include "supervisor/collector/contract.h"
#include "supervisor/outputs/glob.h"

#include <ctype.h>
#include <string.h>

static int read_glob(struct key_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *text = NULL;
	const char *pattern;
	TRY(key_word(input, &text, err));
	TRY(glob_check(cJSON_GetStringValue(text), &pattern, err));
	*out = cJSON_CreateString(pattern);
	return 0;
}

static int read_type(struct key_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *type = NULL;
	TRY(key_word(input, &type, err));
	char *text = cJSON_GetStringValue(type);
	if (!strchr(text, '/') || strpbrk(text, " ;"))
		return error_invalid(
			err, "\"%.80s\" is not a MIME type; write it like text/csv or image/*",
			text);
	for (; *text; text++)
		*text = (char)tolower((unsigned char)*text);
	*out = mem_take(&type);
	return 0;
}

static int read_types(struct key_input input, cJSON **out, struct error *err)
{
	static const struct key types = {.read = read_type, .shape = KEY_LIST};
	const char *one = cJSON_GetStringValue(input.value);
	AUTO_JSON cJSON *list =
		one ? cJSON_CreateStringArray(&one, 1) : cJSON_Duplicate(input.value, true);
	if (cJSON_IsArray(list) && !json_first(list))
		return error_invalid(err, "the list is empty");
	return key_read((struct key_input){&types, list}, "", out, err);
}

const struct key outputs_keys[] = {
	{"match", read_glob, .required = true, KEY_USES(ONCE_DONE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"required", key_flag, KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"max_count", key_count, .least = 1, .most = COLLECTOR_MOST_MATCHED,
         KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"min_size", key_size, .most = KEY_MOST_BYTES,
         KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"max_size", key_size, .least = 1, .most = KEY_MOST_BYTES,
         KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"type", read_types, KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"schema", key_path, KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"check", key_command, KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{0},
};

int outputs_read_shorthand(struct key_input input, cJSON **out, struct error *err)
{
	cJSON *pattern = NULL;
	TRY(read_glob(input, &pattern, err));
	*out = cJSON_CreateObject();
	json_set(*out, "match", pattern);
	json_set(*out, "required", cJSON_CreateTrue());
	return 0;
}

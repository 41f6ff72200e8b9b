#include "supervisor/profile/outputs.h"

#include "policy/glob.h"
#include "protocol/collector.h"

#include <ctype.h>
#include <string.h>

static int read_glob(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *text = NULL;
	const char *pattern;
	TRY(setting_word(input, &text, err));
	TRY(glob_check(cJSON_GetStringValue(text), &pattern, err));
	*out = cJSON_CreateString(pattern);
	return 0;
}

static int read_type(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *type = NULL;
	TRY(setting_word(input, &type, err));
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

static int read_types(struct setting_input input, cJSON **out, struct error *err)
{
	static const struct setting types = {.read = read_type, .shape = SETTING_LIST};
	const char *one = cJSON_GetStringValue(input.value);
	AUTO_JSON cJSON *list =
		one ? cJSON_CreateStringArray(&one, 1) : cJSON_Duplicate(input.value, true);
	if (cJSON_IsArray(list) && !json_first(list))
		return error_invalid(err, "the list is empty");
	return setting_read((struct setting_input){&types, list}, "", out, err);
}

const struct setting outputs_keys[] = {
	{"match", read_glob, .required = true,
         SETTING_USES(ONCE_DONE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"required", setting_flag, SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"max_count", setting_count, .min = 1, .max = COLLECTOR_MAX_MATCHED,
         SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"min_size", setting_size, .max = SETTING_MAX_BYTES,
         SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"max_size", setting_size, .min = 1, .max = SETTING_MAX_BYTES,
         SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"type", read_types, SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"schema", setting_path, SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"check", setting_command, SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{0},
};

int outputs_read_shorthand(struct setting_input input, cJSON **out, struct error *err)
{
	cJSON *pattern = NULL;
	TRY(read_glob(input, &pattern, err));
	*out = cJSON_CreateObject();
	json_set(*out, "match", pattern);
	json_set(*out, "required", cJSON_CreateTrue());
	return 0;
}

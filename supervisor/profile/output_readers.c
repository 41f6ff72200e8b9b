/* The readers of the keys of an output rule. */
#include "policy/glob.h"
#include "protocol/collector.h"
#include "supervisor/profile/readers.h"

#include <ctype.h>
#include <string.h>

int read_glob(struct setting_input input, cJSON **out, struct error *err)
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

int read_mime_types(struct setting_input input, cJSON **out, struct error *err)
{
	static const struct setting types = {.read = read_type, .shape = SETTING_LIST};
	const char *one = cJSON_GetStringValue(input.value);
	AUTO_JSON cJSON *list =
		one ? cJSON_CreateStringArray(&one, 1) : cJSON_Duplicate(input.value, true);
	if (cJSON_IsArray(list) && !json_first(list))
		return error_invalid(err, "the list is empty");
	return setting_read((struct setting_input){&types, list}, "", out, err);
}

int read_output_shorthand(struct setting_input input, cJSON **out, struct error *err)
{
	cJSON *pattern = NULL;
	TRY(read_glob(input, &pattern, err));
	*out = cJSON_CreateObject();
	json_set(*out, "match", pattern);
	json_set(*out, "required", cJSON_CreateTrue());
	return 0;
}

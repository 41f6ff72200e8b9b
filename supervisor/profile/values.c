/* The readers of plain values. */
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/caller/caller.h"
#include "supervisor/profile/setting.h"

#include <limits.h>
#include <string.h>

int setting_text(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value))
		return setting_wrong_type(input.value, "a string", err);
	*out = cJSON_CreateString(input.value->valuestring);
	return 0;
}

int setting_word(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value))
		return setting_wrong_type(input.value, "a string", err);
	AUTO_FREE char *word = text_trim(input.value->valuestring);
	if (!*word)
		return error_invalid(err, "it is empty");
	*out = cJSON_CreateString(word);
	return 0;
}

int setting_choice(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *word = NULL;
	TRY(setting_word(input, &word, err));
	AUTO_LIST struct list choices = list_split(input.key->choices, " ");
	for (size_t i = 0; i < choices.count; i++)
		if (strcasecmp(choices.items[i], cJSON_GetStringValue(word)) == 0) {
			*out = cJSON_CreateString(choices.items[i]);
			return 0;
		}
	AUTO_FREE char *all = list_join(&choices, ", ");
	return error_invalid(err, "\"%.80s\" is not one of %s", cJSON_GetStringValue(word), all);
}

int setting_command(struct setting_input input, cJSON **out, struct error *err)
{
	static const struct setting words = {.read = setting_text, .shape = SETTING_LIST};
	if (cJSON_IsArray(input.value) && !json_first(input.value))
		return error_invalid(err, "the command is empty");
	return setting_read((struct setting_input){&words, input.value}, "", out, err);
}

int setting_flag(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsBool(input.value))
		return setting_wrong_type(input.value, "true or false", err);
	*out = cJSON_CreateBool(cJSON_IsTrue(input.value));
	return 0;
}

static bool in_range(const struct setting *key, double number)
{
	return number >= key->min && number <= key->max;
}

int setting_size(struct setting_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	uint64_t parsed = 0;
	if (!text && !cJSON_IsNumber(input.value))
		return setting_wrong_type(input.value, "a size such as \"512m\"", err);
	if (text && !units_parse_size(text, &parsed))
		return error_invalid(err, "\"%.80s\" is not a size; write it like 512m or 2g",
		                     text);
	double bytes = text ? (double)parsed : input.value->valuedouble;
	if (!in_range(input.key, bytes))
		return error_invalid(err, "the size must be from %s to %s; a bare number is bytes",
		                     units_size_text((uint64_t)input.key->min).text,
		                     units_size_text((uint64_t)input.key->max).text);
	*out = cJSON_CreateNumber((double)(uint64_t)bytes);
	return 0;
}

int setting_time(struct setting_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	uint64_t parsed = 0;
	if (!text && !cJSON_IsNumber(input.value))
		return setting_wrong_type(input.value, "a time such as \"90s\"", err);
	if (text && !units_parse_time(text, &parsed))
		return error_invalid(err, "\"%.80s\" is not a time; write it like 90s or 1h30m",
		                     text);
	double seconds = text ? (double)parsed / 1000 : input.value->valuedouble;
	if (!in_range(input.key, seconds))
		return error_invalid(err, "the time must be from %s to %s",
		                     units_time_text((uint64_t)(input.key->min * 1000)).text,
		                     units_time_text((uint64_t)(input.key->max * 1000)).text);
	*out = cJSON_CreateNumber(seconds);
	return 0;
}

int setting_number(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsNumber(input.value))
		return setting_wrong_type(input.value, "a number", err);
	if (!in_range(input.key, input.value->valuedouble))
		return error_invalid(err, "%.15g is out of range; it must be from %.15g to %.15g",
		                     input.value->valuedouble, input.key->min, input.key->max);
	*out = cJSON_CreateNumber(input.value->valuedouble);
	return 0;
}

int setting_count(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *number = NULL;
	TRY(setting_number(input, &number, err));
	double value = cJSON_GetNumberValue(number);
	if (value != (double)(uint64_t)value)
		return error_invalid(err, "%g is not a whole number", value);
	*out = mem_take(&number);
	return 0;
}

static int check_path(const cJSON *value, struct error *err)
{
	if (!cJSON_IsString(value))
		return setting_wrong_type(value, "a path", err);
	if (!*value->valuestring)
		return error_invalid(err, "the path is empty");
	if (strlen(value->valuestring) >= PATH_MAX)
		return error_invalid(err, "the path is longer than %d bytes", PATH_MAX - 1);
	return 0;
}

int setting_path(struct setting_input input, cJSON **out, struct error *err)
{
	TRY(check_path(input.value, err));
	AUTO_FREE char *path = caller_path(input.base, input.value->valuestring);
	*out = cJSON_CreateString(path);
	return 0;
}

int setting_inner_path(struct setting_input input, cJSON **out, struct error *err)
{
	TRY(check_path(input.value, err));
	const char *text = input.value->valuestring;
	if (text[0] != '/')
		return error_invalid(
			err,
			"\"%.200s\" is not an absolute path; a path inside the sandbox "
			"starts with /",
			text);
	AUTO_FREE char *path = path_normalise("/", text);
	*out = cJSON_CreateString(path);
	return 0;
}

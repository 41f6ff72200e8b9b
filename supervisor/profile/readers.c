/* The readers of the keys at the top of a profile. */
#include "supervisor/profile/readers.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/image/name.h"

#include <ctype.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 128 };

int read_version(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsNumber(input.value))
		return setting_wrong_type(input.value, "a number", err);
	if (input.value->valuedouble != PROFILE_VERSION)
		return error_invalid(err, "this Paddock reads version %d of the format, not %g",
		                     PROFILE_VERSION, input.value->valuedouble);
	*out = cJSON_CreateNumber(PROFILE_VERSION);
	return 0;
}

int read_seccomp_policy(struct setting_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	for (const struct builtin_filter *filter = builtin_filters; text && filter->name; filter++)
		if (strcasecmp(filter->name, text) == 0) {
			*out = cJSON_CreateString(filter->name);
			return 0;
		}
	return setting_path(input, out, err);
}

int read_flag_or_path(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value) && !cJSON_IsBool(input.value))
		return setting_wrong_type(input.value, "true, false or a path", err);
	return cJSON_IsBool(input.value) ? setting_flag(input, out, err)
	                                 : setting_path(input, out, err);
}

/* age itself judges the rest. Its message would quote a private key. */
int read_recipient(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value))
		return setting_wrong_type(input.value, "a string", err);
	AUTO_FREE char *text = text_trim(input.value->valuestring);
	if (!text_starts_with(text, "age1") && !text_starts_with(text, "ssh-"))
		return error_invalid(err,
		                     "give a public key that starts with age1 or ssh-, and not a "
		                     "file or a private key; `age-keygen -y KEYFILE` prints one");
	*out = cJSON_CreateString(text);
	return 0;
}

int read_image(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_FREE char *name = NULL;
	if (!cJSON_IsString(input.value))
		return setting_wrong_type(input.value, "the name of an image", err);
	TRY(image_name_complete(input.value->valuestring, input.base, &name, err));
	*out = cJSON_CreateString(name);
	return 0;
}

int read_image_choice(struct setting_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	if (!text || !text_ends_with(text, ":*"))
		return read_image(input, out, err);
	AUTO_FREE char *untagged = mem_strndup(text, strlen(text) - strlen(":*"));
	AUTO_FREE char *name = NULL;
	TRY(image_name_complete(untagged, input.base, &name, err));
	AUTO_FREE char *repository = image_name_repository(name);
	if (!repository)
		return error_invalid(err, "only an image in a registry may have * for its tag");
	AUTO_FREE char *choice = mem_format("%s:*", repository);
	*out = cJSON_CreateString(choice);
	return 0;
}

int check_variable_name(const char *name, struct error *err)
{
	if (*name && !strpbrk(name, "= \t\r\n"))
		return 0;
	return error_invalid(err, "\"%.80s\" is not the name of a variable", name);
}

int check_plain_name(const char *name, struct error *err)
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

int read_variable_name(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *name = NULL;
	TRY(setting_word(input, &name, err));
	TRY(check_variable_name(name->valuestring, err));
	*out = mem_take(&name);
	return 0;
}

/* "SRC", "SRC:DST", or as in Docker, either with ":ro". */
int read_mount_shorthand(struct setting_input input, cJSON **out, struct error *err)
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
	return setting_read_object(input.key->fields, mount, input.base, out, err);
}

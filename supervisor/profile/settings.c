#include "supervisor/profile/settings.h"

#include "supervisor/profile/keys.h"

#include <string.h>

/* How every object of settings.h starts, and how a list or map of them is laid out. */
struct object_head {
	const cJSON *json;
	const char *name;
};

struct objects {
	const cJSON *json;
	char *items;
	size_t count;
};

#define STORE(member, type, ...) memcpy(member, &(type){__VA_ARGS__}, sizeof(type))

static void read_member(const struct setting *key, const cJSON *value, char *member);

/* A shorthand that has stayed a string stands for the first key, if that is a text. */
static void read_object(const struct setting *keys, const cJSON *json, char *object)
{
	STORE(object, struct object_head, json, json->string);
	if (cJSON_IsString(json) && keys->type == SETTING_TEXT)
		read_member(keys, json, object + keys->offset);
	JSON_EACH (value, json) {
		const struct setting *key = setting_find(keys, value->string);
		read_member(key, value, object + key->offset);
	}
}

static void read_objects(const struct setting *key, const cJSON *json, char *member)
{
	struct objects all = {.json = json,
	                      .items = mem_alloc(json_length(json) * key->object_size)};
	JSON_EACH (item, json)
		read_object(key->fields, item, all.items + all.count++ * key->object_size);
	memcpy(member, &all, sizeof all);
}

static void read_member(const struct setting *key, const cJSON *value, char *member)
{
	switch (key->type) {
	case SETTING_FLAG:
		STORE(member, bool, cJSON_IsTrue(value));
		break;
	case SETTING_COUNT:
		STORE(member, uint64_t, (uint64_t)value->valuedouble);
		break;
	case SETTING_MILLISECONDS:
		STORE(member, uint64_t, (uint64_t)(value->valuedouble * 1000 + 0.5));
		break;
	case SETTING_NUMBER:
		STORE(member, double, value->valuedouble);
		break;
	case SETTING_OPTIONAL:
		STORE(member, struct optional_number, true, value->valuedouble);
		break;
	case SETTING_TEXT:
		STORE(member, const char *, value->valuestring);
		break;
	case SETTING_FLAG_OR_TEXT:
		STORE(member, struct flag_or_text, !cJSON_IsFalse(value), value->valuestring);
		break;
	case SETTING_TEXTS:
		JSON_EACH (item, value)
			list_add((struct list *)member, item->valuestring);
		break;
	case SETTING_JSON:
		STORE(member, const cJSON *, value);
		break;
	case SETTING_OBJECT:
		if (key->shape == SETTING_ONE)
			read_object(key->fields, value, member);
		else
			read_objects(key, value, member);
	}
}

struct profile_settings settings_read(const cJSON *profile)
{
	struct profile_settings settings = {0};
	read_object(profile_keys, profile, (char *)&settings);
	return settings;
}

static void free_object(const struct setting *keys, char *object)
{
	for (const struct setting *key = keys; key->name; key++) {
		char *member = object + key->offset;
		struct objects all = {0};
		if (key->type == SETTING_TEXTS)
			list_free((struct list *)member);
		else if (key->type == SETTING_OBJECT && key->shape == SETTING_ONE)
			free_object(key->fields, member);
		else if (key->type == SETTING_OBJECT)
			memcpy(&all, member, sizeof all);
		for (size_t i = 0; i < all.count; i++)
			free_object(key->fields, all.items + i * key->object_size);
		mem_release(&all.items);
	}
}

void settings_free(struct profile_settings *settings)
{
	free_object(profile_keys, (char *)settings);
	*settings = (struct profile_settings){0};
}

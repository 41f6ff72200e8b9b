/* Picks keys out of a profile by the flags in their rows. */
#include "supervisor/profile/setting.h"

#include <assert.h>

static const struct setting *row_of(const struct setting *fields, const cJSON *value)
{
	const struct setting *key = setting_find(fields, value->string);
	assert(key && key->uses);
	return key;
}

/* `key` is USES_BY_MEMBER. NULL if no member has `use`. */
static cJSON *select_members(const struct setting *key, const cJSON *value, enum setting_use use)
{
	bool is_list = key->shape == SETTING_LIST;
	AUTO_JSON cJSON *kept =
		is_list ? cJSON_CreateArray() : setting_select(key->fields, value, use);
	JSON_EACH (entry, is_list ? value : NULL) {
		AUTO_JSON cJSON *members = setting_select(key->fields, entry, use);
		if (json_first(members))
			cJSON_AddItemToArray(kept, mem_take(&members));
	}
	return json_first(kept) ? mem_take(&kept) : NULL;
}

cJSON *setting_select(const struct setting *fields, const cJSON *object, enum setting_use use)
{
	cJSON *selected = cJSON_CreateObject();
	JSON_EACH (value, object) {
		const struct setting *key = row_of(fields, value);
		cJSON *kept = NULL;
		if (key->uses & SETTING_USES_BY_MEMBER)
			kept = select_members(key, value, use);
		else if (key->uses & use)
			kept = cJSON_Duplicate(value, true);
		if (kept)
			json_set(selected, key->name, kept);
	}
	return selected;
}

static bool any_member_has(const struct setting *key, enum setting_use use)
{
	for (const struct setting *member = key->fields; member->name; member++)
		if (member->uses & use)
			return true;
	return false;
}

static char *first_member_without(const struct setting *key, const cJSON *value,
                                  enum setting_use use)
{
	if (key->shape != SETTING_LIST)
		return setting_first_without(key->fields, value, use);
	char *path = NULL;
	for (const cJSON *entry = json_first(value); entry && !path; entry = entry->next)
		path = setting_first_without(key->fields, entry, use);
	return path;
}

char *setting_first_without(const struct setting *fields, const cJSON *object, enum setting_use use)
{
	JSON_EACH (value, object) {
		const struct setting *key = row_of(fields, value);
		if (key->uses & use)
			continue;
		if (!(key->uses & SETTING_USES_BY_MEMBER) || !any_member_has(key, use))
			return mem_strdup(key->name);
		AUTO_FREE char *member = first_member_without(key, value, use);
		if (member)
			return mem_format("%s.%s", key->name, member);
	}
	return NULL;
}

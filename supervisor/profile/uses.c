/* Picks keys out of a profile by the flags in their rows. */
#include "supervisor/profile/key.h"

#include <assert.h>

static const struct key *row_of(const struct key *fields, const cJSON *value)
{
	const struct key *key = key_find(fields, value->string);
	assert(key && key->uses);
	return key;
}

/* `key` is KEY_BY_MEMBER. NULL if no member has `use`. */
static cJSON *select_members(const struct key *key, const cJSON *value, enum key_use use)
{
	bool is_list = key->shape == KEY_LIST;
	AUTO_JSON cJSON *kept = is_list ? cJSON_CreateArray() : key_select(key->fields, value, use);
	JSON_EACH (entry, is_list ? value : NULL) {
		AUTO_JSON cJSON *members = key_select(key->fields, entry, use);
		if (json_first(members))
			cJSON_AddItemToArray(kept, mem_take(&members));
	}
	return json_first(kept) ? mem_take(&kept) : NULL;
}

cJSON *key_select(const struct key *fields, const cJSON *object, enum key_use use)
{
	cJSON *selected = cJSON_CreateObject();
	JSON_EACH (value, object) {
		const struct key *key = row_of(fields, value);
		cJSON *kept = NULL;
		if (key->uses & KEY_USES_BY_MEMBER)
			kept = select_members(key, value, use);
		else if (key->uses & use)
			kept = cJSON_Duplicate(value, true);
		if (kept)
			json_set(selected, key->name, kept);
	}
	return selected;
}

static bool any_member_has(const struct key *key, enum key_use use)
{
	for (const struct key *member = key->fields; member->name; member++)
		if (member->uses & use)
			return true;
	return false;
}

static char *first_member_without(const struct key *key, const cJSON *value, enum key_use use)
{
	if (key->shape != KEY_LIST)
		return key_first_without(key->fields, value, use);
	char *path = NULL;
	for (const cJSON *entry = json_first(value); entry && !path; entry = entry->next)
		path = key_first_without(key->fields, entry, use);
	return path;
}

char *key_first_without(const struct key *fields, const cJSON *object, enum key_use use)
{
	JSON_EACH (value, object) {
		const struct key *key = row_of(fields, value);
		if (key->uses & use)
			continue;
		if (!(key->uses & KEY_USES_BY_MEMBER) || !any_member_has(key, use))
			return mem_strdup(key->name);
		AUTO_FREE char *member = first_member_without(key, value, use);
		if (member)
			return mem_format("%s.%s", key->name, member);
	}
	return NULL;
}

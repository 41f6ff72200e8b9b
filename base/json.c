#include "base/json.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void *allocate(size_t size)
{
	return mem_check(malloc(size ? size : 1));
}

void json_setup(void)
{
	cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate, .free_fn = free});
}

void json_release(cJSON **value)
{
	cJSON_Delete(mem_take(value));
}

cJSON *json_first(const cJSON *parent)
{
	return parent ? parent->child : NULL;
}

size_t json_length(const cJSON *parent)
{
	return (size_t)cJSON_GetArraySize(parent);
}

cJSON *json_get(const cJSON *object, const char *path)
{
	size_t length = strcspn(path, ".");
	JSON_EACH (item, object)
		if (item->string && strncmp(item->string, path, length) == 0 &&
		    !item->string[length])
			return path[length] ? json_get(item, path + length + 1) : item;
	return NULL;
}

const char *json_text(const cJSON *object, const char *path, const char *fallback)
{
	const cJSON *value = json_get(object, path);
	return value && cJSON_IsString(value) ? value->valuestring : fallback;
}

double json_number(const cJSON *object, const char *path)
{
	const cJSON *value = json_get(object, path);
	return value && cJSON_IsNumber(value) ? value->valuedouble : 0;
}

uint64_t json_count(const cJSON *object, const char *path)
{
	double number = json_number(object, path);
	return number > 0 && number < 0x1p63 ? (uint64_t)number : 0;
}

bool json_flag(const cJSON *object, const char *path)
{
	return cJSON_IsTrue(json_get(object, path));
}

struct list json_strings(const cJSON *object, const char *path)
{
	struct list list = {0};
	JSON_EACH (item, json_get(object, path))
		if (cJSON_IsString(item))
			list_add(&list, item->valuestring);
	return list;
}

cJSON *json_new_text(const char *text)
{
	AUTO_FREE char *valid = text_repair(text, strlen(text));
	return cJSON_CreateString(valid);
}

cJSON *json_new_strings(const struct list *list)
{
	cJSON *array = cJSON_CreateArray();
	for (size_t i = 0; i < list->count; i++)
		cJSON_AddItemToArray(array, json_new_text(list->items[i]));
	return array;
}

cJSON *json_set(cJSON *object, const char *key, cJSON *value)
{
	if (cJSON_GetObjectItemCaseSensitive(object, key))
		cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
	else
		cJSON_AddItemToObject(object, key, value);
	return value;
}

void json_set_text(cJSON *object, const char *key, const char *text)
{
	json_set(object, key, json_new_text(text));
}

void json_set_count(cJSON *object, const char *key, uint64_t count)
{
	json_set(object, key, cJSON_CreateNumber((double)count));
}

void json_add_count(cJSON *object, const char *key, uint64_t more)
{
	json_set_count(object, key, json_count(object, key) + more);
}

cJSON *json_obtain(cJSON *object, const char *key)
{
	cJSON *held = json_get(object, key);
	return cJSON_IsObject(held) ? held : json_set(object, key, cJSON_CreateObject());
}

void json_set_flag(cJSON *object, const char *key, bool flag)
{
	json_set(object, key, cJSON_CreateBool(flag));
}

cJSON *json_pick(const cJSON *object, const char *const *keys)
{
	cJSON *picked = cJSON_CreateObject();
	for (; *keys; keys++)
		if (json_get(object, *keys))
			json_set(picked, *keys, cJSON_Duplicate(json_get(object, *keys), true));
	return picked;
}

static int compare_items(const void *one, const void *other, void *compare)
{
	return ((int (*)(const cJSON *, const cJSON *))compare)(*(cJSON *const *)one,
	                                                        *(cJSON *const *)other);
}

void json_sort(cJSON *array, int (*compare)(const cJSON *, const cJSON *))
{
	size_t count = json_length(array);
	AUTO_FREE cJSON **items = mem_resize(NULL, count + 1, sizeof *items);
	for (size_t i = 0; i < count; i++)
		items[i] = cJSON_DetachItemFromArray(array, 0);
	qsort_r(items, count, sizeof *items, compare_items, compare);
	for (size_t i = 0; i < count; i++)
		cJSON_AddItemToArray(array, items[i]);
}

const char *json_type_name(const cJSON *value)
{
	return cJSON_IsString(value)   ? "a string"
	       : cJSON_IsNumber(value) ? "a number"
	       : cJSON_IsBool(value)   ? "a boolean"
	       : cJSON_IsArray(value)  ? "a list"
	       : cJSON_IsObject(value) ? "an object"
	                               : "null";
}

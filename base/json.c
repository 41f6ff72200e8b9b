#include "base/json.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <float.h>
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

static int fail_at(const char *text, const char *at, const char *problem, struct error *err)
{
	size_t line = 1, column = 1;
	for (; text < at; text++) {
		line += *text == '\n';
		column = *text == '\n' ? 1 : column + ((*text & 0xc0) != 0x80);
	}
	return error_invalid(err, "line %zu, column %zu: %s", line, column, problem);
}

/* What is wrong inside the string that opens at `*at`, if anything. Leaves `*at` on the fault, or
 * on the closing quote. */
static const char *scan_string(const char **at)
{
	for (++*at; **at != '"'; ++*at) {
		if (!**at || **at == '\n' || **at == '\r')
			return "a string has no closing quote";
		if ((unsigned char)**at < 0x20)
			return "a control character in a string must be escaped, as in \\t";
		if (**at != '\\')
			continue;
		if (!(*at)[1] || !strchr("\"\\/bfnrtu", (*at)[1]))
			return "unknown escape; write a backslash as \\\\";
		if ((*at)[1] == 'u' && strspn(*at + 2, "0123456789abcdefABCDEF") < 4)
			return "\\u needs four hexadecimal digits";
		if (text_starts_with(*at, "\\u0000"))
			return "a string may not contain \\u0000";
		++*at;
	}
	return NULL;
}

/* Finds what cJSON would let through, and the slips that deserve better than "syntax error". */
static int scan(const char *text, struct error *err)
{
	int depth = 0;
	for (const char *at = text; *at; at++) {
		const char *problem = NULL;
		if (*at == '"')
			problem = scan_string(&at);
		else if ((*at == '{' || *at == '[') && ++depth > JSON_MAX_DEPTH)
			problem = "nested too deeply: the nesting limit is 32 levels";
		else if (*at == '}' || *at == ']')
			depth--;
		else if (*at == ',' && strspn(at + 1 + strspn(at + 1, " \t\r\n"), "}]"))
			problem = "JSON allows no trailing comma; remove it";
		else if (*at == '/' || *at == '#')
			problem = "JSON has no comments; use a \"comment\" key";
		else if (*at == '\'' || text_starts_with(at, "“") || text_starts_with(at, "”"))
			problem = "JSON strings need straight double quotes";
		else if (text_starts_with(at, "\xc2\xa0"))
			problem = "a non-breaking space; replace it with a plain one";
		if (problem)
			return fail_at(text, at, problem, err);
	}
	return 0;
}

/* Recursion is bounded by JSON_MAX_DEPTH. */
static int check_duplicates(const cJSON *value, const char *path, struct error *err)
{
	AUTO_LIST struct list keys = {0};
	size_t index = 0;
	JSON_EACH (item, value) {
		if (item->string)
			list_add(&keys, item->string);
		if (item->child) {
			AUTO_FREE char *inner = item->string
			                                ? mem_format("%.200s%s%.200s", path,
			                                             *path ? "." : "", item->string)
			                                : mem_format("%.200s[%zu]", path, index);
			TRY(check_duplicates(item, inner, err));
		}
		index++;
	}
	list_sort(&keys);
	for (size_t i = 1; i < keys.count; i++)
		if (strcmp(keys.items[i - 1], keys.items[i]) == 0)
			return error_invalid(err, "%s%s%s: duplicate key; keep one", path,
			                     *path ? "." : "", keys.items[i]);
	return 0;
}

/* cJSON also reads 007, -.5 and "1.", which are not JSON. */
static bool is_strict_number(const char *text, size_t length)
{
	const char *whole = text + (*text == '-'), *point = memchr(text, '.', length);
	size_t digits = strspn(whole, "0123456789");
	return digits && (digits == 1 || *whole != '0') && (!point || isdigit(point[1]));
}

/* Moves `*at` to the next number in valid JSON, outside its strings. */
static void find_number(const char **at)
{
	for (; *(*at += strcspn(*at, "\"-0123456789")) == '"'; ++*at)
		scan_string(at);
}

/* `at` walks the text as the recursion walks the values. cJSON prints a shorter number exactly. */
static void keep_long_numbers(cJSON *value, const char **at)
{
	if (cJSON_IsNumber(value)) {
		find_number(at);
		const char *start = *at;
		size_t length = strspn(start, "+-.0123456789Ee");
		bool is_long = length > DBL_DIG || strspn(start, "-.0123456789") < length;
		if (is_long && is_strict_number(start, length))
			value->valuestring = mem_strndup(start, length);
		*at = start + length;
	}
	JSON_EACH (item, value)
		keep_long_numbers(item, at);
}

int json_parse(const char *text, cJSON **out, struct error *err)
{
	if (!text[strspn(text, " \t\r\n")])
		return error_invalid(err, "it is empty, and JSON was expected");
	TRY(scan(text, err));
	const char *end = text;
	AUTO_JSON cJSON *value = cJSON_ParseWithOpts(text, &end, false);
	if (!value)
		return fail_at(text, end,
		               *end ? "syntax error in the JSON" : "the JSON ends too early", err);
	end += strspn(end, " \t\r\n");
	if (*end)
		return fail_at(text, end, "text follows the end of the JSON", err);
	TRY(check_duplicates(value, "", err));
	keep_long_numbers(value, &text);
	*out = mem_take(&value);
	return 0;
}

int json_read(int dir, const char *path, cJSON **out, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	if (file_read(dir, path, 64 * MIB, &text) < 0)
		return error_system(err, "cannot read %s", path);
	return json_parse(buffer_text(&text), out, err) < 0 ? error_context(err, "%s", path) : 0;
}

int json_recover(int dir, const char *path, cJSON **out, struct error *err)
{
	*out = NULL;
	int result = json_read(dir, path, out, err);
	return result == -ENOENT || result == -ENOTDIR || result == -EINVAL ? 0 : result;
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

const char *json_digits(const cJSON *value)
{
	bool is_kept = cJSON_IsNumber(value) && value->valuestring &&
	               strtod(value->valuestring, NULL) == value->valuedouble;
	return is_kept ? value->valuestring : NULL;
}

static bool has_digits(const cJSON *value)
{
	JSON_EACH (item, value)
		if (has_digits(item))
			return true;
	return json_digits(value);
}

/* cJSON prints the text of a raw value as it is. */
static cJSON *make_digits_raw(cJSON *value)
{
	if (json_digits(value))
		value->type = cJSON_Raw;
	JSON_EACH (item, value)
		make_digits_raw(item);
	return value;
}

char *json_format(const cJSON *value, bool indented)
{
	AUTO_JSON cJSON *exact =
		has_digits(value) ? make_digits_raw(cJSON_Duplicate(value, true)) : NULL;
	AUTO_FREE char *text =
		mem_check(cJSON_PrintBuffered(exact ? exact : value, 1024, indented));
	struct buffer out = {0};
	/* cJSON escapes ASCII controls only, and passes invalid UTF-8 on. */
	size_t size = strlen(text), copied = 0;
	for (size_t at = 0; at < size;) {
		uint32_t code_point = 0xfffd;
		size_t length = text_character(text + at, size - at, &code_point);
		if (!length || (code_point >= 0x7f && text_is_control(code_point))) {
			buffer_add(&out, text + copied, at - copied);
			buffer_format(&out, "\\u%04x", code_point);
			copied = at + (length ? length : 1);
		}
		at += length ? length : 1;
	}
	buffer_add(&out, text + copied, size - copied);
	buffer_add_text(&out, "\n");
	return buffer_take(&out);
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

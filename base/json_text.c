/* The part of json.h that reads and writes text. */
#include "base/json.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>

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

int json_recover(int dir, const char *path, cJSON **out, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	*out = NULL;
	if (file_read(dir, path, 64 * MIB, &text) == 0)
		json_parse(buffer_text(&text), out, err);
	else if (errno != ENOENT && errno != ENOTDIR)
		return error_system(err, "cannot read %s", path);
	return 0;
}

const char *json_digits(const cJSON *value)
{
	bool is_kept = value && cJSON_IsNumber(value) && value->valuestring &&
	               strtod(value->valuestring, NULL) == value->valuedouble;
	return is_kept ? value->valuestring : NULL;
}

static bool has_long_number(const cJSON *value)
{
	JSON_EACH (item, value)
		if (has_long_number(item))
			return true;
	return json_digits(value);
}

/* cJSON prints the text of a raw value as it is. */
static cJSON *make_long_numbers_raw(cJSON *value)
{
	if (json_digits(value))
		value->type = cJSON_Raw;
	JSON_EACH (item, value)
		make_long_numbers_raw(item);
	return value;
}

char *json_format(const cJSON *value, bool indented)
{
	AUTO_JSON cJSON *exact =
		has_long_number(value) ? make_long_numbers_raw(cJSON_Duplicate(value, true)) : NULL;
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

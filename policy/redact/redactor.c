/* Loading a redactor, and redacting whole values. */
#include "base/text.h"
#include "policy/redact/redact.h"
#include "policy/redact/scan.h"
#include "policy/redact/shapes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static char *percent_encoded(const char *value)
{
	struct buffer out = {0};
	for (; *value; value++)
		buffer_format(&out,
		              isalnum((unsigned char)*value) || strchr("-._~", *value) ? "%c"
		                                                                       : "%%%02X",
		              (unsigned char)*value);
	return buffer_take(&out);
}

static char *json_encoded(const char *value)
{
	AUTO_JSON cJSON *string = cJSON_CreateString(value);
	AUTO_FREE char *text = mem_check(cJSON_PrintUnformatted(string));
	return mem_strndup(text + 1, strlen(text) - 2);
}

/* As Python writes JSON by default: all in ASCII, with UTF-16's pairs. */
static char *json_in_ascii(const char *value)
{
	AUTO_FREE char *encoded = json_encoded(value);
	struct buffer out = {0};
	for (const char *at = encoded, *end = at + strlen(at); at < end;) {
		uint32_t code = 0;
		size_t size = text_character(at, (size_t)(end - at), &code);
		if (!size || code < 0x7f)
			buffer_add(&out, at, 1);
		else if (code < 0x10000)
			buffer_format(&out, "\\u%04x", code);
		else
			buffer_format(&out, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10),
			              0xdc00 + (code & 0x3ff));
		at += size ? size : 1;
	}
	return buffer_take(&out);
}

/* The value as a terminal prints it. */
static char *with_crlf(const char *value)
{
	struct buffer out = {0};
	for (; *value; value++) {
		if (*value == '\n')
			buffer_add_text(&out, "\r");
		buffer_add(&out, value, 1);
	}
	return buffer_take(&out);
}

/* The value as it appears in a host name. */
static char *in_lower_case(const char *value)
{
	char *copy = mem_strdup(value);
	for (char *at = copy; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return copy;
}

static void add_value(struct redactor *redactor, const char *value)
{
	static char *(*const encodings[])(const char *) = {
		mem_strdup, json_encoded, json_in_ascii, percent_encoded, with_crlf, in_lower_case};
	for (size_t i = 0; i < COUNT_OF(encodings) && strlen(value) >= REDACT_SHORTEST_VALUE; i++) {
		AUTO_FREE char *encoded = encodings[i](value);
		if (!list_has(&redactor->values, encoded))
			list_add(&redactor->values, encoded);
	}
}

static int add_pattern(struct redactor *redactor, const char *pattern, struct error *err)
{
	int code;
	PCRE2_SIZE offset;
	pcre2_code *compiled =
		pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
	                      PCRE2_MULTILINE | PCRE2_NEVER_UTF, &code, &offset, NULL);
	if (!compiled) {
		PCRE2_UCHAR cause[256];
		pcre2_get_error_message(code, cause, sizeof cause);
		return error_invalid(err, "the pattern \"%.200s\" is wrong at character %zu: %s",
		                     pattern, offset, cause);
	}
	pcre2_jit_compile(compiled, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
	redactor->patterns[redactor->pattern_count++] = compiled;
	return 0;
}

static int load(struct redactor *redactor, const cJSON *settings, bool guesses, struct error *err)
{
	JSON_EACH (value, guesses ? json_get(settings, "guessed_values") : NULL)
		add_value(redactor, value->valuestring);
	JSON_EACH (value, json_get(settings, "values"))
		add_value(redactor, value->valuestring);
	redactor->value_sizes = mem_resize(NULL, redactor->values.count + 1, sizeof(size_t));
	for (size_t i = 0; i < redactor->values.count; i++)
		redactor->value_sizes[i] = strlen(redactor->values.items[i]);
	const cJSON *patterns = json_get(settings, "patterns");
	redactor->patterns =
		mem_resize(NULL, json_length(patterns) + 1, sizeof *redactor->patterns);
	JSON_EACH (pattern, patterns)
		TRY(add_pattern(redactor, pattern->valuestring, err));
	if (guesses)
		redactor->shapes = shape_patterns_new();
	scan_prepare(redactor, guesses);
	return 0;
}

int redactor_load(struct redactor *redactor, const cJSON *settings, struct error *err)
{
	return load(redactor, settings, true, err);
}

int redactor_load_declared(struct redactor *redactor, const cJSON *settings, struct error *err)
{
	return load(redactor, settings, false, err);
}

bool redactor_is_empty(const struct redactor *redactor)
{
	return !redactor->values.count && !redactor->pattern_count;
}

void redactor_free(struct redactor *redactor)
{
	while (redactor->pattern_count)
		pcre2_code_free(redactor->patterns[--redactor->pattern_count]);
	shape_patterns_free(&redactor->shapes);
	mem_release(&redactor->patterns);
	mem_release(&redactor->value_sizes);
	list_free(&redactor->values);
}

char *redact_text(struct redactor *redactor, const char *text)
{
	AUTO(redact_stream_free) struct redact_stream stream = {redactor, .plain = true};
	struct buffer out = {0};
	redact_feed(&stream, text, strlen(text), true, &out);
	return buffer_take(&out);
}

static void make_string(cJSON *value, char *text)
{
	free(value->valuestring);
	value->type = cJSON_String;
	value->valuestring = text;
}

static void redact_number(struct redactor *redactor, cJSON *value)
{
	AUTO_FREE char *digits = json_digits(value) ? mem_strdup(json_digits(value))
	                                            : mem_format("%.17g", value->valuedouble);
	AUTO_FREE char *clean = redact_text(redactor, digits);
	if (strcmp(digits, clean) != 0)
		make_string(value, mem_take(&clean));
}

static bool follows_password_name(const cJSON *parent, const cJSON *item)
{
	const char *option = item == parent->child ? NULL : cJSON_GetStringValue(item->prev);
	const char *name = item->string ? item->string : option && option[0] == '-' ? option : "";
	return shape_names_password(name) && (cJSON_IsString(item) || cJSON_IsNumber(item));
}

void redact_json(struct redactor *redactor, cJSON *value)
{
	if (cJSON_IsString(value))
		make_string(value, redact_text(redactor, value->valuestring));
	else if (cJSON_IsNumber(value))
		redact_number(redactor, value);
	JSON_EACH (item, value) {
		if (follows_password_name(value, item)) {
			make_string(item, mem_strdup(REDACT_MARK));
			redactor->count++;
		} else {
			redact_json(redactor, item);
		}
		AUTO_FREE char *name = item->string;
		item->string = name ? redact_text(redactor, name) : NULL;
	}
}

void redact_fields(struct redactor *redactor, cJSON *object)
{
	JSON_EACH (member, object)
		redact_json(redactor, member);
}

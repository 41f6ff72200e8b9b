#include "policy/rules/requests.h"

#include "base/buffer.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define EXAMPLE "write it like \"allow GET /*\" or \"ask POST /checkout\""

enum { NO_RULE = -1, MAX_DECODINGS = 3 };

static const char *const actions[] = {"allow", "ask", "deny"};

static int action_of(const char *word, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (strlen(actions[i]) == length && strncasecmp(word, actions[i], length) == 0)
			return (int)i;
	return NO_RULE;
}

static bool are_methods(char *word)
{
	static const char known[] =
		",*,GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS,PROPFIND,REPORT," REQUESTS_WEBSOCKET ",";
	for (char *at = word; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	AUTO_LIST struct list methods = list_split(word, ",");
	for (size_t i = 0; i < methods.count; i++) {
		AUTO_FREE char *key = mem_format(",%s,", methods.items[i]);
		if (!strstr(known, key))
			return false;
	}
	return methods.count;
}

int requests_parse(const char *text, char **canonical, struct error *err)
{
	AUTO_LIST struct list words = list_split(text, " \t");
	int action = words.count == 3 ? action_of(words.items[0], strlen(words.items[0])) : NO_RULE;
	if (action == NO_RULE)
		return error_invalid(err, "\"%.200s\" is not a request rule; " EXAMPLE, text);
	if (!are_methods(words.items[1]))
		return error_invalid(
			err, "\"%.80s\" is not a method, * or " REQUESTS_WEBSOCKET "; " EXAMPLE,
			words.items[1]);
	AUTO_FREE char *path =
		requests_decode(strcmp(words.items[2], "*") == 0 ? "/*" : words.items[2]);
	if (path[0] != '/' || strpbrk(path, "?#[\\;") || strstr(path, "//") ||
	    strstr(path, "/./") || strstr(path, "/../"))
		return error_invalid(err, "\"%.200s\" is not a plain path with no query; " EXAMPLE,
		                     words.items[2]);
	*canonical = mem_format("%s %s %s", actions[action], words.items[1],
	                        path[1] == '*' && !path[2] ? path : words.items[2]);
	return 0;
}

char *requests_decode(const char *text)
{
	char *decoded = mem_strdup(text), *out = decoded;
	for (; *text; text++) {
		*out++ = *text;
		if (*text == '%' && isxdigit((unsigned char)text[1]) &&
		    isxdigit((unsigned char)text[2])) {
			char byte = (char)strtol((char[]){text[1], text[2], 0}, NULL, 16);
			out[-1] = (char)(byte ? byte : 1);
			text += 2;
		}
	}
	*out = '\0';
	return decoded;
}

/* GET also covers HEAD, as servers treat them alike. * does not cover WEBSOCKET. */
static bool covers_method(const char *list, const char *method)
{
	AUTO_FREE char *text = mem_strndup(list, strcspn(list, " "));
	AUTO_LIST struct list methods = list_split(text, ",");
	return list_has(&methods, method) ||
	       (strcmp(method, "HEAD") == 0 && list_has(&methods, "GET")) ||
	       (strcmp(method, REQUESTS_WEBSOCKET) != 0 && list_has(&methods, "*"));
}

static int first_match(const struct list *rules, const char *method, const char *path, int flags)
{
	for (size_t i = 0; i < rules->count; i++) {
		const char *rule = rules->items[i], *methods = strchr(rule, ' ') + 1;
		AUTO_FREE char *pattern = requests_decode(strchr(methods, ' ') + 1);
		if (covers_method(methods, method) &&
		    fnmatch(pattern, path, flags | FNM_NOESCAPE) == 0)
			return action_of(rule, (size_t)(methods - rule - 1));
	}
	return NO_RULE;
}

static char *without_dots(const char *path)
{
	AUTO_FREE char *plain = path_normalise("/", path);
	bool ends_in_slash = text_ends_with(path, "/") || text_ends_with(path, "/.") ||
	                     text_ends_with(path, "/..");
	return mem_format("%s%s", plain, ends_in_slash && plain[1] ? "/" : "");
}

/* The path as the most forgiving server reads it: decoded repeatedly, with backslashes as slashes,
 * with no ;parameters, and with no dots or spaces at the end of a segment. */
static char *loosest_reading(const char *path)
{
	AUTO_FREE char *decoded = mem_strdup(path);
	for (int round = 0; round < MAX_DECODINGS; round++) {
		AUTO_FREE char *before = decoded;
		decoded = requests_decode(before);
	}
	decoded[strcspn(decoded, "?#")] = '\0';
	AUTO_LIST struct list parts = list_split(decoded, "/\\");
	AUTO_BUFFER struct buffer joined = {0};
	for (size_t i = 0; i < parts.count; i++) {
		char *part = parts.items[i];
		size_t length = strcspn(part, ";");
		while (length && (unsigned char)part[length - 1] <= ' ')
			length--;
		while (length > strspn(part, ".") && part[length - 1] == '.')
			length--;
		buffer_format(&joined, "/%.*s", (int)length, part);
	}
	buffer_add_text(&joined, text_ends_with(decoded, "/") || !parts.count ? "/" : "");
	return without_dots(joined.data);
}

static int stricter(int one, int other)
{
	return one > other ? one : other;
}

enum request_action requests_judge(const struct list *rules, const char *method, const char *target)
{
	AUTO_FREE char *raw = mem_strndup(target, strcspn(target, "?"));
	AUTO_FREE char *decoded = requests_decode(raw);
	for (const char *at = decoded; *at; at++)
		if (iscntrl((unsigned char)*at))
			return REQUEST_DENY;
	AUTO_FREE char *usual = without_dots(decoded);
	AUTO_FREE char *loose = loosest_reading(raw);
	AUTO_FREE char *other_slash = text_ends_with(loose, "/")
	                                      ? mem_strndup(loose, strlen(loose) - 1)
	                                      : mem_format("%s/", loose);
	int by_usual = first_match(rules, method, usual, 0),
	    by_loose = first_match(rules, method, loose, FNM_CASEFOLD);
	if (raw[0] != '/' || by_usual == NO_RULE || by_loose == NO_RULE)
		return REQUEST_DENY;
	/* The path with or without a final slash, or with its dots left in, counts where a rule
	 * names it. A catch-all does not, or it would overrule each exact rule. */
	int action = stricter(by_usual, by_loose),
	    by_catch_all = first_match(rules, method, "/\1", 0);
	const int others[] = {first_match(rules, method, other_slash, FNM_CASEFOLD),
	                      first_match(rules, method, decoded, FNM_CASEFOLD)};
	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (others[i] != by_catch_all)
			action = stricter(action, others[i]);
	return (enum request_action)action;
}

bool requests_path_is_plain(const char *path)
{
	AUTO_FREE char *loose = loosest_reading(path);
	return strcmp(path, loose) == 0;
}

struct list requests_form_values(const char *form, size_t size, const char *name)
{
	struct list values = {0};
	for (size_t at = 0; at < size;) {
		size_t length = strcspn(form + at, "&;"), key_length = strcspn(form + at, "=&;");
		AUTO_FREE char *written = mem_strndup(form + at, key_length < 64 ? key_length : 64);
		AUTO_FREE char *key = requests_decode(written);
		if (key_length < length && values.count < 8 && strcasecmp(key, name) == 0) {
			AUTO_FREE char *value =
				mem_strndup(form + at + key_length + 1, length - key_length - 1);
			AUTO_FREE char *decoded = requests_decode(value);
			list_add(&values, decoded);
		}
		at += length + 1;
	}
	return values;
}

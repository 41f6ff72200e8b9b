#include "policy/glob.h"

#include "base/list.h"
#include "base/text.h"
#include "policy/paths.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_PATTERN_LENGTH = 256, MAX_GLOBSTARS = 2 };

static const char *part_fault(const char *part)
{
	if (strcmp(part, "..") == 0 || strcmp(part, ".") == 0)
		return "it may not have . or .. as a folder";
	for (const char *at = part; *at; at++) {
		if (*at == '\\' && !*++at)
			return "it ends in a backslash";
		else if (*at == '[' && (at == part || at[-1] != '\\') &&
		         (!at[1] || !strchr(at + 2, ']')))
			return "a [ is not closed";
		else if (*at == '{' && strchr(at, ','))
			return "braces are not expanded; give one pattern for each";
	}
	return NULL;
}

int glob_check(const char *text, const char **pattern, struct error *err)
{
	const char *rest = text;
	if (text_starts_with(rest, ROOT_DOWNLOADS "/"))
		rest += strlen(ROOT_DOWNLOADS "/");
	else if (text_starts_with(rest, "./"))
		rest += strlen("./");
	const char *fault = NULL;
	if (!*rest || strlen(rest) > MAX_PATTERN_LENGTH)
		fault = "it must have 1 to 256 characters";
	else if (rest[0] == '/')
		fault = "only files under " ROOT_DOWNLOADS " can leave";
	else if (text_ends_with(rest, "/"))
		fault = "it must match files; end it with ** for all that a folder holds";
	AUTO_LIST struct list parts = list_split(rest, "/");
	for (size_t i = 0, globstars = 0; !fault && i < parts.count; i++) {
		globstars += strcmp(parts.items[i], "**") == 0;
		fault = globstars > MAX_GLOBSTARS ? "it may have ** twice at most"
		                                  : part_fault(parts.items[i]);
	}
	*pattern = rest;
	return fault ? error_invalid(err, "the pattern \"%.260s\" is wrong: %s", text, fault) : 0;
}

static bool parts_match(char *const *pattern, char *const *path, bool hidden)
{
	if (!*pattern || !*path)
		return !*pattern && !*path;
	if (strcmp(*pattern, "**") != 0)
		return fnmatch(*pattern, *path, (hidden ? 0 : FNM_PERIOD) | FNM_CASEFOLD) == 0 &&
		       parts_match(pattern + 1, path + 1, hidden);
	if (parts_match(pattern + 1, path, hidden))
		return true;
	return (hidden || **path != '.') &&
	       ((!pattern[1] && !path[1]) || parts_match(pattern, path + 1, hidden));
}

static bool matches(const char *pattern, const char *path, bool hidden)
{
	AUTO_LIST struct list wanted = list_split(pattern, "/");
	AUTO_LIST struct list parts = list_split(path, "/");
	return wanted.count && parts.count && parts_match(wanted.items, parts.items, hidden);
}

bool glob_matches(const char *pattern, const char *path)
{
	return matches(pattern, path, false);
}

bool glob_matches_hidden(const char *pattern, const char *path)
{
	return matches(pattern, path, true);
}

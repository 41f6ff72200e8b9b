/* Shell globs for paths under /downloads, ignoring case, with ** for any number of folders. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Checks a glob, and points `*pattern` past any leading "./" or "/downloads/". */
int glob_check(const char *text, const char **pattern, struct error *err);

bool glob_matches(const char *pattern, const char *path);

/* Like glob_matches, but wildcards also match names that start with a dot. */
bool glob_matches_hidden(const char *pattern, const char *path);

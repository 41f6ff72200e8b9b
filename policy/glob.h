/* Patterns for paths under /downloads: the shell's, in any letter case, with ** for any folders. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Gives the pattern without a leading "./" or "/downloads/". */
int glob_check(const char *text, const char **pattern, struct error *err);

bool glob_matches(const char *pattern, const char *path);

/* Whether it would match if wildcards took names that start with a dot. */
bool glob_matches_hidden(const char *pattern, const char *path);

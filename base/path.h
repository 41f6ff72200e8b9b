/* Paths as text. Nothing here looks at a filesystem. */
#pragma once

#include <stdbool.h>

/* `path` taken from the absolute `base`, with no ".", ".." or doubled slash left. */
char *path_normalise(const char *base, const char *path);

/* `path` taken from `base`. Keeps "..", whose meaning depends on the links on the way. */
char *path_join(const char *base, const char *path);

/* All but the last component: "." if there is only one. */
char *path_parent(const char *path);

/* The last component. */
const char *path_name(const char *path);

/* What follows `dir` in `path` ("" if they are equal), or NULL if `path` lies elsewhere. Both are
 * normalised. */
const char *path_within(const char *path, const char *dir);

/* Finds out whether a payload with a uid of its own could read a tree that is not idmapped. */
#pragma once

#include "base/list.h"

/* The first path at or beneath `path` that this process can read or run and a stranger cannot, or
 * NULL. `skipped` has names at the top. Sets `gave_up` if the tree is too large to look at whole.
 */
char *readable_find_private(const char *path, const struct list *skipped, bool *gave_up);

/* A map from strings to zeroed blocks of memory. It is a balanced tree, so no choice of keys makes
 * it slow. Starts as {0}. */
#pragma once

#include <stddef.h>

struct table {
	void *root;
	size_t count;
};

void *table_find(const struct table *table, const char *key);

/* The block for `key`, which is made with `size` bytes if there is none. */
void *table_obtain(struct table *table, const char *key, size_t size);

/* The table's own copy of a block's key. */
const char *table_key(const void *block);

void table_free(struct table *table);

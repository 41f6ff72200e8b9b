#include "base/table.h"

#include "base/mem.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct keyed {
	const char *key;
	max_align_t block[];
};

static int compare(const void *one, const void *other)
{
	return strcmp(((const struct keyed *)one)->key, ((const struct keyed *)other)->key);
}

void *table_find(const struct table *table, const char *key)
{
	struct keyed **found = tfind(&(struct keyed){key}, &table->root, compare);
	return found ? (*found)->block : NULL;
}

void *table_obtain(struct table *table, const char *key, size_t size)
{
	void *block = table_find(table, key);
	if (block)
		return block;
	size_t key_size = strlen(key) + 1;
	struct keyed *entry = mem_alloc(sizeof *entry + size + key_size);
	entry->key = memcpy((char *)entry->block + size, key, key_size);
	mem_check(tsearch(entry, &table->root, compare));
	table->count++;
	return entry->block;
}

const char *table_key(const void *block)
{
	return ((const struct keyed *)((const char *)block - offsetof(struct keyed, block)))->key;
}

void table_free(struct table *table)
{
	tdestroy(table->root, free);
	*table = (struct table){0};
}

/* A list of owned strings. Once it has an item, `items` ends in NULL. Starts as {0}. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>

struct list {
	char **items;
	size_t count;
};

#define AUTO_LIST AUTO(list_free)

/* A list of these texts, up to a NULL. */
__attribute__((sentinel)) struct list list_of(const char *first, ...);

void list_add(struct list *list, const char *text);
PRINTF_LIKE(2, 3) void list_format(struct list *list, const char *format, ...);
void list_add_all(struct list *list, const struct list *more);
bool list_has(const struct list *list, const char *text);
void list_sort(struct list *list);

/* The non-empty pieces of `text` between any of `separators`. */
struct list list_split(const char *text, const char *separators);
char *list_join(const struct list *list, const char *separator);
void list_free(struct list *list);

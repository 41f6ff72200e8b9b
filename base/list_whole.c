/* The part of list.h that makes, sorts or joins a whole list. */
#include "base/buffer.h"
#include "base/list.h"

#include <stdlib.h>
#include <string.h>

struct list list_of(const char *first, ...)
{
	struct list list = {0};
	va_list args;
	va_start(args, first);
	for (const char *text = first; text; text = va_arg(args, const char *))
		list_add(&list, text);
	va_end(args);
	return list;
}

static int compare(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

void list_sort(struct list *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof *list->items, compare);
}

char *list_join(const struct list *list, const char *separator)
{
	struct buffer joined = {0};
	for (size_t i = 0; i < list->count; i++) {
		if (i)
			buffer_add_text(&joined, separator);
		buffer_add_text(&joined, list->items[i]);
	}
	return buffer_take(&joined);
}

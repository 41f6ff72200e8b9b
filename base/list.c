#include "base/list.h"

#include <stdlib.h>
#include <string.h>

static void adopt(struct list *list, char *text)
{
	/* The array doubles whenever the count reaches a power of two. */
	if ((list->count & (list->count - 1)) == 0)
		list->items = mem_resize(list->items, list->count * 2 + 2, sizeof *list->items);
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

void list_add(struct list *list, const char *text)
{
	adopt(list, mem_strdup(text));
}

void list_format(struct list *list, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	adopt(list, mem_vformat(format, args));
	va_end(args);
}

void list_add_all(struct list *list, const struct list *more)
{
	for (size_t i = 0; i < more->count; i++)
		list_add(list, more->items[i]);
}

bool list_has(const struct list *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

struct list list_split(const char *text, const char *separators)
{
	struct list list = {0};
	while (*(text += strspn(text, separators))) {
		size_t length = strcspn(text, separators);
		adopt(&list, mem_strndup(text, length));
		text += length;
	}
	return list;
}

void list_free(struct list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct list){0};
}

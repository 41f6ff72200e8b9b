#include "base/list.h"

#include "base/buffer.h"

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

static int compare(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

void list_sort(struct list *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof *list->items, compare);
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

void list_free(struct list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct list){0};
}

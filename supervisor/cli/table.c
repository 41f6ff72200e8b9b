#include "supervisor/cli/table.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

void table_print(const struct list *cells, size_t columns)
{
	AUTO_FREE int *widths = mem_alloc(columns * sizeof *widths);
	AUTO_LIST struct list shown = {0};
	for (size_t i = 0; i < cells->count; i++) {
		AUTO_FREE char *safe = text_escape(cells->items[i]);
		list_add(&shown, safe);
		if ((int)strlen(safe) > widths[i % columns])
			widths[i % columns] = (int)strlen(safe);
	}
	for (size_t i = 0; i < shown.count; i++) {
		if (i % columns == columns - 1)
			puts(shown.items[i]);
		else
			printf("%-*s  ", widths[i % columns], shown.items[i]);
	}
}

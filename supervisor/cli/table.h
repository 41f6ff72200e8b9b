/* Columns for a terminal. Cells are escaped, so they may hold any text. */
#pragma once

#include "base/list.h"

/* `cells` has the rows one after another, the headings first. */
void table_print(const struct list *cells, size_t columns);

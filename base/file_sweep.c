/* The part of file.h that clears up after a killed file_replace. */
#include "base/file.h"
#include "base/text.h"

#include <unistd.h>

void file_remove_partial(int dir, const char *path)
{
	AUTO_LIST struct list names = {0};
	file_list(dir, path, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *file = mem_format("%s/%s", path, names.items[i]);
		if (text_starts_with(names.items[i], FILE_PARTIAL) &&
		    text_ends_with(names.items[i], FILE_PARTIAL_ENDING))
			unlinkat(dir, file, 0);
	}
}

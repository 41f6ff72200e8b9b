#include "base/file.h"

#include <glob.h>
#include <string.h>

struct list file_glob(const char *folder, const char *pattern)
{
	struct list paths = {0};
	AUTO_BUFFER struct buffer whole = {0};
	for (const char *at = folder; *at; at++)
		buffer_format(&whole, strchr("*?[{\\", *at) ? "\\%c" : "%c", *at);
	buffer_format(&whole, "/%s", pattern);
	glob_t found;
	int result = glob(whole.data, GLOB_BRACE, NULL, &found);
	mem_check(result == GLOB_NOSPACE ? NULL : &found);
	for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
		list_add(&paths, found.gl_pathv[i]);
	globfree(&found);
	return paths;
}

#include "supervisor/common/outer_id.h"

#include "base/file.h"
#include "base/units.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

uid_t outer_id(const char *map)
{
	AUTO_FREE char *path = mem_format("/proc/self/%s", map);
	AUTO_BUFFER struct buffer text = {0};
	file_read(AT_FDCWD, path, MIB, &text);
	AUTO_LIST struct list numbers = list_split(buffer_text(&text), " \n");
	for (size_t i = 0; i + 1 < numbers.count; i += 3)
		if (strcmp(numbers.items[i], "0") == 0)
			return (uid_t)strtoul(numbers.items[i + 1], NULL, 10);
	return 0;
}

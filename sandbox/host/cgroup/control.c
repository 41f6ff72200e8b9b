#include "sandbox/host/cgroup/control.h"

#include "base/file.h"
#include "base/path.h"
#include "base/units.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

bool control_exists(const char *directory, const char *name)
{
	AUTO_FREE char *path = path_join(directory, name);
	return file_exists(AT_FDCWD, path);
}

int control_write(const char *directory, const char *name, const char *text)
{
	AUTO_FREE char *path = path_join(directory, name);
	return file_put(AT_FDCWD, path, text);
}

int control_read(const char *directory, const char *name, struct list *words, struct error *err)
{
	AUTO_FREE char *path = path_join(directory, name);
	AUTO_BUFFER struct buffer text = {0};
	if (file_read(AT_FDCWD, path, 64 * MIB, &text) < 0 && errno != ENOENT)
		return error_system(err, "cannot read %s", path);
	*words = list_split(buffer_text(&text), " \n");
	return 0;
}

struct list control_words(const char *directory, const char *name)
{
	struct error ignored;
	struct list words = {0};
	control_read(directory, name, &words, &ignored);
	return words;
}

uint64_t control_number(const char *directory, const char *name, const char *key)
{
	AUTO_LIST struct list words = control_words(directory, name);
	for (size_t i = 0; i < words.count; i++)
		if (!key || (i && strcmp(words.items[i - 1], key) == 0))
			return words.items[i][0] == '-' ? 0 : strtoull(words.items[i], NULL, 10);
	return 0;
}

int control_set(const char *directory, const char *name, uint64_t value, struct error *err)
{
	AUTO_FREE char *text = mem_format("%lu", value);
	if (control_write(directory, name, text) < 0)
		return error_system(err, "cannot set %s/%s to %s", directory, name, text);
	AUTO_LIST struct list words = {0};
	TRY(control_read(directory, name, &words, err));
	if (!words.count || strcmp(words.items[0], text) != 0)
		return error_set(err, EIO, "%s/%s was set to %s and reads back as \"%s\"",
		                 directory, name, text, words.count ? words.items[0] : "");
	return 0;
}

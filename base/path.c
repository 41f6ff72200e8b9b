#include "base/path.h"

#include "base/buffer.h"
#include "base/list.h"

#include <string.h>

char *path_normalise(const char *base, const char *path)
{
	AUTO_FREE char *whole = path_join(base, path);
	AUTO_LIST struct list parts = list_split(whole, "/");
	struct buffer out = {0};
	for (size_t i = 0; i < parts.count; i++) {
		if (strcmp(parts.items[i], "..") == 0) {
			while (out.length && out.data[--out.length] != '/')
				;
			buffer_add_text(&out, "");
		} else if (strcmp(parts.items[i], ".") != 0) {
			buffer_format(&out, "/%s", parts.items[i]);
		}
	}
	if (!out.length)
		buffer_add_text(&out, "/");
	return buffer_take(&out);
}

char *path_join(const char *base, const char *path)
{
	if (path[0] == '/')
		return mem_strdup(path);
	while (path[0] == '.' && (path[1] == '/' || !path[1]))
		path += 1 + strspn(path + 1, "/");
	if (!*path)
		return mem_strdup(base);
	return mem_format("%s/%s", strcmp(base, "/") == 0 ? "" : base, path);
}

char *path_parent(const char *path)
{
	const char *slash = strrchr(path, '/');
	if (!slash)
		return mem_strdup(".");
	return mem_strndup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

const char *path_within(const char *path, const char *dir)
{
	size_t length = strcmp(dir, "/") == 0 ? 0 : strlen(dir);
	if (strncmp(path, dir, length) != 0)
		return NULL;
	if (path[length] == '/')
		return path + length + 1;
	return path[length] ? NULL : path + length;
}

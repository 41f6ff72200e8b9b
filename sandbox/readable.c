#include "sandbox/readable.h"

#include "base/file.h"
#include "base/path.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ENTRIES = 20000, MAX_DEPTH = 32 };

/* Git refuses a repository of another user's. */
static bool needs_owner(const char *path, mode_t mode)
{
	return (mode & (S_IXUSR | S_IXOTH)) == S_IXUSR || strcmp(path_name(path), ".git") == 0;
}

static char *find(const char *path, const struct list *skipped, unsigned depth, unsigned *budget)
{
	struct stat status;
	AUTO_LIST struct list names = {0};
	if (lstat(path, &status) < 0)
		return NULL;
	bool is_rootless = host_current()->is_rootless;
	if (!file_is_public(status.st_mode) || (is_rootless && needs_owner(path, status.st_mode)))
		return is_rootless && access(path, R_OK) < 0 ? NULL : mem_strdup(path);
	*budget = depth < MAX_DEPTH ? *budget - 1 : 0;
	if (S_ISDIR(status.st_mode))
		file_list(AT_FDCWD, path, &names);
	char *found = NULL;
	for (size_t i = 0; !found && *budget && i < names.count; i++) {
		AUTO_FREE char *inner = path_join(path, names.items[i]);
		if (depth || !list_has(skipped, names.items[i]))
			found = find(inner, skipped, depth + 1, budget);
	}
	return found;
}

char *readable_find_private(const char *path, const struct list *skipped, bool *gave_up)
{
	unsigned budget = MAX_ENTRIES;
	char *found = find(path, skipped, 0, &budget);
	*gave_up = !budget;
	return found;
}

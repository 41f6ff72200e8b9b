#include "sandbox/readable.h"

#include "base/file.h"
#include "base/path.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ENTRIES = 20000, MAX_DEPTH = 32 };

static char *find(const char *path, const struct list *skipped, unsigned depth, int *budget)
{
	struct stat status;
	AUTO_LIST struct list names = {0};
	if (lstat(path, &status) < 0)
		return NULL;
	bool only_owner_runs =
		S_ISREG(status.st_mode) && (status.st_mode & (S_IXUSR | S_IXOTH)) == S_IXUSR;
	if (!file_is_public(status.st_mode) || (only_owner_runs && host_current()->is_rootless))
		return access(path, R_OK) == 0 ? mem_strdup(path) : NULL;
	*budget = depth < MAX_DEPTH ? *budget - 1 : 0;
	if (S_ISDIR(status.st_mode))
		file_list(AT_FDCWD, path, &names);
	char *found = NULL;
	for (size_t i = 0; i<names.count && * budget> 0 && !found; i++) {
		AUTO_FREE char *inner = path_join(path, names.items[i]);
		if (depth || !list_has(skipped, names.items[i]))
			found = find(inner, skipped, depth + 1, budget);
	}
	return found;
}

char *readable_find_private(const char *path, const struct list *skipped, bool *gave_up)
{
	int budget = MAX_ENTRIES;
	char *found = find(path, skipped, 0, &budget);
	*gave_up = budget <= 0;
	return found;
}

#include "supervisor/common/tally.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* This file grows by one byte for each unit of records since the last pruning. */
#define TALLY "unpruned"

enum { UNIT = 4096, MAX_DEPTH = 2 };

static uint64_t size_of(int dir, const char *name, unsigned depth)
{
	struct stat status;
	AUTO_LIST struct list names = {0};
	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	uint64_t size = (uint64_t)status.st_size / UNIT * UNIT + UNIT;
	if (S_ISDIR(status.st_mode) && depth <= MAX_DEPTH)
		file_list(dir, name, &names);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *inner = path_join(name, names.items[i]);
		size += size_of(dir, inner, depth + 1);
	}
	return size;
}

uint64_t tally_record_size(int dir, const char *name)
{
	return size_of(dir, name, 0);
}

bool tally_add(const char *state_dir, const char *record_path, uint64_t limit)
{
	AUTO_FREE char *path = path_join(state_dir, TALLY);
	AUTO_CLOSE int tally = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	size_t units = size_of(AT_FDCWD, record_path, MAX_DEPTH) / UNIT;
	AUTO_FREE char *marks = mem_alloc(units + 1);
	if (tally < 0 || (write(tally, marks, units) >= 0 &&
	                  (uint64_t)lseek(tally, 0, SEEK_CUR) * UNIT < limit / 10))
		return false;
	return flock(tally, LOCK_EX | LOCK_NB) == 0 && ftruncate(tally, 0) == 0;
}

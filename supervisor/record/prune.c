#include "supervisor/record/prune.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/units.h"
#include "supervisor/common/tally.h"
#include "supervisor/record/receipt.h"
#include "supervisor/record/record.h"
#include "supervisor/record/totals.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_LIMIT (2 * GIB)

struct stored {
	const char *id;
	uint64_t size;
	uint64_t ended_ms;
};

int prune_read_limit(uint64_t *limit, struct error *err)
{
	const char *text = getenv("PADDOCK_STATE_LIMIT");
	*limit = DEFAULT_LIMIT;
	if (text && *text && (!units_parse_size(text, limit) || *limit < MIB))
		return error_invalid(
			err, "PADDOCK_STATE_LIMIT must be a size of 1m or more, such as 10g");
	return 0;
}

static uint64_t milliseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
}

static int newest_first(const void *one, const void *other)
{
	uint64_t a = ((const struct stored *)one)->ended_ms,
		 b = ((const struct stored *)other)->ended_ms;
	return (a < b) - (a > b);
}

/* Returns 1 if it has removed the record, and 0 if that is in use. */
static int remove_if_idle(const char *state_dir, int runs, const char *name, struct totals *totals,
                          struct error *err)
{
	AUTO_CLOSE int dir = openat(runs, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_JSON cJSON *attempts = NULL;
	/* An attempt that crashed has no result to read until it is swept. */
	TRY(record_sweep(state_dir, name, err));
	if (dir < 0 || flock(dir, LOCK_EX | LOCK_NB) < 0 || file_exists(dir, RECORD_RUNNING))
		return 0;
	TRY(record_read_attempts(&(struct record){.dir = dir}, &attempts, err));
	TRY(receipt_keep(state_dir, attempts, err));
	TRY(totals_add_record(totals, dir, err));
	return file_remove_tree(runs, name) < 0 ? error_system(err, "cannot remove it") : 1;
}

int prune_records(const char *state_dir, uint64_t age_ms, uint64_t limit, struct error *err)
{
	AUTO_FREE char *path = path_join(state_dir, "runs");
	AUTO_CLOSE int runs = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_LIST struct list ids = {0};
	if (runs < 0 || file_list(runs, ".", &ids) < 0)
		return errno == ENOENT ? 0 : error_system(err, "cannot read %s", path);
	AUTO_TOTALS struct totals totals = TOTALS_NONE;
	TRY(totals_open(&totals, state_dir, err));
	/* Only a pruning writes in these two places, and it holds the lock of the totals. */
	file_remove_partial(totals.lock, ".");
	file_remove_partial(totals.lock, RECEIPTS_DIR);
	AUTO_FREE struct stored *records = mem_resize(NULL, ids.count + 1, sizeof *records);
	for (size_t i = 0; i < ids.count; i++) {
		struct stat status = {0};
		AUTO_FREE char *result = path_join(ids.items[i], "result.json");
		if (fstatat(runs, result, &status, 0) < 0)
			fstatat(runs, ids.items[i], &status, 0);
		records[i] = (struct stored){ids.items[i], tally_record_size(runs, ids.items[i]),
		                             milliseconds(status.st_mtim)};
	}
	qsort(records, ids.count, sizeof *records, newest_first);
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	uint64_t total = 0;
	int removed = 0, failure = 0;
	for (size_t i = 0; i < ids.count; i++) {
		total += records[i].size;
		bool old = records[i].ended_ms <= milliseconds(now) &&
		           milliseconds(now) - records[i].ended_ms >= age_ms;
		/* The newest stays, however large, so that its caller can read it. */
		if (!old && (!i || total <= limit))
			continue;
		int result = remove_if_idle(state_dir, runs, records[i].id, &totals, err);
		if (result < 0)
			failure = error_context(err, "the record of %s stays", records[i].id);
		removed += result > 0;
	}
	if (removed)
		TRY(totals_store(&totals, err));
	return failure ? failure : removed;
}

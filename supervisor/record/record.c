#include "supervisor/record/record.h"

#include "base/fd.h"
#include "base/file.h"
#include "supervisor/record/events.h"
#include "supervisor/record/result.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define APPROVALS "approvals.json"

enum { LONGEST_ID = 128 };

int record_state_dir(bool create, char **path, struct error *err)
{
	const char *chosen = getenv("PADDOCK_STATE_DIR");
	const char *name = chosen && *chosen ? chosen : RECORD_USUAL_STATE_DIR;
	AUTO_CLOSE int dir = create ? file_open_directory(AT_FDCWD, name, 0700)
	                            : open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0 && !create && errno == ENOENT)
		*path = mem_strdup(name);
	else if (dir < 0 || !(*path = fd_path(dir))) {
		error_fill(err, 0, "cannot open the state directory %s", name);
		return error_remedy(err, "PADDOCK_STATE_DIR names another");
	}
	return 0;
}

int record_check_id(const char *id, struct error *err)
{
	size_t length = 0;
	while (isalnum((unsigned char)id[length]) ||
	       (length && id[length] && strchr("._-", id[length])))
		length++;
	if (length && length <= LONGEST_ID && !id[length])
		return 0;
	return error_invalid(err,
	                     "\"%.140s\" is not a valid id; use up to %d letters, digits, dots, "
	                     "dashes and underscores, starting with a letter or digit",
	                     id, LONGEST_ID);
}

char *record_new_id(void)
{
	uint64_t bits;
	arc4random_buf(&bits, sizeof bits);
	return mem_format("%012lx", bits >> 16);
}

static char *run_path(const char *state_dir, const char *id)
{
	return mem_format("%s/runs/%s", state_dir, id);
}

static cJSON *read_file(int dir, const char *path)
{
	struct error ignored;
	cJSON *value = NULL;
	json_read(dir, path, &value, &ignored);
	return value;
}

static int write_file(const struct record *record, const char *name, const cJSON *value,
                      struct error *err)
{
	AUTO_FREE char *text = json_format(value, true);
	if (file_replace(record->dir, name, 0600, OWNER_UNCHANGED, text) < 0)
		return error_system(err, "cannot write %s/%s", record->path, name);
	return 0;
}

int record_update(const struct record *record, const cJSON *result, struct error *err)
{
	TRY(write_file(record, RECORD_RUNNING, result, err));
	AUTO_CLOSE int file = openat(record->dir, RECORD_RUNNING, O_RDONLY | O_CLOEXEC);
	if (file < 0 || fsync(file) < 0 || fsync(record->dir) < 0)
		return error_system(err, "cannot sync %s", record->path);
	return 0;
}

int record_write_approvals(const struct record *record, const cJSON *list, struct error *err)
{
	if (json_first(list))
		return write_file(record, APPROVALS, list, err);
	unlinkat(record->dir, APPROVALS, 0);
	return 0;
}

int record_end(const struct record *record, const cJSON *result, struct error *err)
{
	TRY(write_file(record, RECORD_RESULT, result, err));
	unlinkat(record->dir, RECORD_RUNNING, 0);
	return 0;
}

/* The caller holds the lock, so a run that has not ended never will. */
static int close_crashed(const struct record *record, struct error *err)
{
	AUTO_JSON cJSON *result = read_file(record->dir, RECORD_RUNNING);
	if (!result || file_exists(record->dir, RECORD_RESULT)) {
		unlinkat(record->dir, RECORD_RUNNING, 0);
		return 0;
	}
	JSON_EACH (staging, json_get(result, RECORD_STAGING))
		if (cJSON_IsString(staging))
			file_remove_tree(AT_FDCWD, staging->valuestring);
	result_end(result, &(struct ending){REASON_CRASHED, .detail = "the supervisor died"}, 0);
	unlinkat(record->dir, APPROVALS, 0);
	AUTO_EVENTS struct events events = EVENTS_NONE;
	if (events_open(&events, record->dir, json_text(result, "id", ""), err) == 0)
		events_end(&events, result, err);
	TRY(record_end(record, result, err));
	return 1;
}

/* Moves the last attempt's files aside, its result last. Returns the next attempt's number. */
static int put_aside(const struct record *record, struct error *err)
{
	AUTO_LIST struct list earlier = {0};
	AUTO_LIST struct list names = {0};
	file_list(record->dir, "attempts", &earlier);
	if (!file_exists(record->dir, RECORD_RESULT))
		return (int)earlier.count + 1;
	AUTO_JSON cJSON *last = read_file(record->dir, RECORD_RESULT);
	int attempt = (int)(last ? json_count(last, "attempt") : earlier.count + 1);
	AUTO_FREE char *path = mem_format("attempts/%d", attempt);
	AUTO_CLOSE int aside = file_open_directory(record->dir, path, 0700);
	int result = aside < 0 ? aside : file_list(record->dir, ".", &names);
	for (size_t i = 0; result == 0 && i < names.count; i++)
		if (strcmp(names.items[i], "attempts") != 0 &&
		    strcmp(names.items[i], RECORD_RESULT) != 0)
			result = renameat(record->dir, names.items[i], aside, names.items[i]);
	if (result < 0 || renameat(record->dir, RECORD_RESULT, aside, RECORD_RESULT) < 0)
		return error_system(err, "cannot move the last attempt to %s/%s", record->path,
		                    path);
	return attempt + 1;
}

int record_lock(struct record *record, const char *state_dir, const char *id, struct error *err)
{
	record->path = run_path(state_dir, id);
	/* The directory may be pruned between the open and the lock. */
	for (struct stat status = {0}; !status.st_nlink;) {
		fd_close(&record->dir);
		record->dir = file_open_directory(AT_FDCWD, record->path, 0700);
		if (record->dir >= 0 && flock(record->dir, LOCK_EX | LOCK_NB) == 0 &&
		    fstat(record->dir, &status) == 0)
			continue;
		if (errno != EWOULDBLOCK)
			return error_system(err, "cannot make %s", record->path);
		return error_set(err, EBUSY,
		                 "a run with the id %s is already running; wait for it, stop it, "
		                 "or choose another --id",
		                 id);
	}
	record->locked = true;
	TRY(close_crashed(record, err));
	return 0;
}

static int by_attempt(const cJSON *one, const cJSON *other)
{
	return (int)json_count(one, "attempt") - (int)json_count(other, "attempt");
}

cJSON *record_read_attempts(const struct record *record)
{
	cJSON *results = cJSON_CreateArray();
	AUTO_LIST struct list numbers = {0};
	file_list(record->dir, "attempts", &numbers);
	for (size_t i = 0; i < numbers.count; i++) {
		AUTO_FREE char *path = mem_format("attempts/%s/" RECORD_RESULT, numbers.items[i]);
		cJSON_AddItemToArray(results, read_file(record->dir, path));
	}
	cJSON_AddItemToArray(results, read_file(record->dir, RECORD_RESULT));
	json_sort(results, by_attempt);
	return results;
}

int record_begin(struct record *record, cJSON *result, struct error *err)
{
	int attempt = put_aside(record, err);
	TRY(attempt);
	json_set_count(result, "attempt", (uint64_t)attempt);
	TRY(write_file(record, RECORD_RUNNING, result, err));
	record->begun = true;
	return 0;
}

static cJSON *read_of_run(const char *state_dir, const char *id, const char *name)
{
	AUTO_FREE char *path = mem_format("%s/runs/%s/%s", state_dir, id, name);
	return read_file(AT_FDCWD, path);
}

cJSON *record_read_running(const char *state_dir, const char *id)
{
	return read_of_run(state_dir, id, RECORD_RUNNING);
}

cJSON *record_read_approvals(const char *state_dir, const char *id)
{
	return read_of_run(state_dir, id, APPROVALS);
}

cJSON *record_read_result(const char *state_dir, const char *id)
{
	return read_of_run(state_dir, id, RECORD_RESULT);
}

int record_sweep(const char *state_dir, const char *id, struct error *err)
{
	AUTO_RECORD struct record record = {.path = run_path(state_dir, id)};
	record.dir = open(record.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (record.dir < 0 || !file_exists(record.dir, RECORD_RUNNING) ||
	    flock(record.dir, LOCK_EX | LOCK_NB) < 0)
		return 0;
	return close_crashed(&record, err);
}

void record_close(struct record *record)
{
	/* A run that was refused leaves no record. This fails if there is an earlier one. */
	if (record->locked && !record->begun)
		rmdir(record->path);
	fd_close(&record->dir);
	mem_release(&record->path);
}

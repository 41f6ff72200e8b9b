#include "supervisor/record/record.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "sandbox/host/host.h"
#include "supervisor/common/delivery.h"
#include "supervisor/record/log.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/replay.h"
#include "supervisor/record/result.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ID_LENGTH = 128, LOCK_TIMEOUT_MS = 1000 };

const char *record_state_dir_name(void)
{
	const char *chosen = getenv("PADDOCK_STATE_DIR");
	return chosen && *chosen ? chosen : host_current()->state_dir;
}

int record_state_dir(bool create, char **path, struct error *err)
{
	const char *name = record_state_dir_name();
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
	if (length && length <= MAX_ID_LENGTH && !id[length])
		return 0;
	return error_invalid(err,
	                     "\"%.140s\" is not a valid id; use up to %d letters, digits, dots, "
	                     "dashes and underscores, starting with a letter or digit",
	                     id, MAX_ID_LENGTH);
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
	parser_read(dir, path, &value, &ignored);
	return value;
}

static int change_file(const struct record *record, enum record_file file, const char *text,
                       struct error *err)
{
	struct record_change change = {.file = file, .text = text, .synced = record->synced};
	if (record->change)
		return record->change(record->changer, &change, err);
	return record_files_change(record->dir, record->path, &change, err);
}

static int write_file(const struct record *record, enum record_file file, const cJSON *value,
                      struct error *err)
{
	AUTO_JSON cJSON *copy = NULL;
	if (record->change && json_get(value, RESULT_SUBMITTER)) {
		value = copy = cJSON_Duplicate(value, true);
		cJSON_DeleteItemFromObjectCaseSensitive(copy, RESULT_SUBMITTER);
	}
	AUTO_FREE char *text = json_format(value, true);
	return change_file(record, file, text, err);
}

int record_remove_file(const struct record *record, enum record_file file, struct error *err)
{
	return change_file(record, file, NULL, err);
}

int record_update(struct record *record, const cJSON *result, struct error *err)
{
	record->synced = true;
	return write_file(record, RECORD_FILE_RUNNING, result, err);
}

int record_write_approvals(const struct record *record, const cJSON *list, struct error *err)
{
	if (json_first(list))
		return write_file(record, RECORD_FILE_APPROVALS, list, err);
	return record_remove_file(record, RECORD_FILE_APPROVALS, err);
}

int record_end(const struct record *record, const cJSON *result, struct error *err)
{
	return write_file(record, RECORD_FILE_RESULT, result, err);
}

/* The front that wrote the list had no root, so an entry counts only if it has such a folder's
 * name. */
static int remove_staging(const cJSON *result, struct error *err)
{
	AUTO_LIST struct list folders = json_strings(result, RECORD_STAGING);
	EACH (folder, folders)
		if (text_starts_with(path_name(*folder), DELIVERY_STAGING_PREFIX) &&
		    file_remove_tree(AT_FDCWD, *folder) < 0)
			return error_system(err, "cannot remove %s", *folder);
	return 0;
}

int record_open_file(struct record *record, const char *name, int flags, struct error *err)
{
	bool waits = record->dir < 0;
	int fd = openat(waits ? record->waiting.dir : record->dir, name,
	                flags | O_CREAT | O_CLOEXEC, 0600);
	return fd < 0 ? error_system(err, "cannot make %s in %s", name,
	                             waits ? record->waiting.path : record->path)
	              : fd;
}

int record_open_log(struct record *record, struct log_files *log, struct error *err)
{
	TRY(log->head = record_open_file(record, LOG_FILE, O_WRONLY | O_APPEND, err));
	TRY(log->tail = record_open_file(record, LOG_TAIL_FILE, O_RDWR, err));
	return 0;
}

int record_open_events(struct record *record, struct events *events, const char *id,
                       struct error *err)
{
	int fd = record_open_file(record, EVENTS_FILE, O_RDWR | O_APPEND, err);
	return fd < 0 ? fd : events_open(events, fd, id, err);
}

int record_join_log(const struct record *record, const struct log_files *log, struct error *err)
{
	AUTO_BUFFER struct buffer tail = {0};
	TRY(log_read_tail(log->tail, &tail, err));
	/* Emptying it first makes room on a disk that is nearly full. */
	TRY(record_remove_file(record, RECORD_FILE_LOG_TAIL, err));
	if (tail.length &&
	    (ftruncate(log->tail, 0) < 0 || fd_write_all(log->head, tail.data, tail.length) < 0))
		return error_system(err, "cannot write to " LOG_FILE);
	return 0;
}

static void remove_unfinished(const struct record *record)
{
	file_remove_partial(record->dir, ".");
	unlinkat(record->dir, RECORD_APPROVALS, 0);
	unlinkat(record->dir, RECORD_FRAMES, 0);
	unlinkat(record->dir, RECORD_FRAMES_ENCRYPTED, 0);
}

/* The number of the attempt whose files are at the top of the record. */
static int current_attempt(const struct record *record, struct error *err)
{
	AUTO_LIST struct list earlier = {0};
	if (file_list(record->dir, "attempts", &earlier) < 0 && errno != ENOENT)
		return error_system(err, "cannot read %s/attempts", record->path);
	return (int)earlier.count + 1;
}

/* A power cut can leave a file that has its name and not its content. */
static int replace_lost(const struct record *record, cJSON **result, struct error *err)
{
	int attempt = current_attempt(record, err);
	TRY(attempt);
	const char *name = path_name(record->path);
	AUTO_FREE char *id = mem_strndup(name, strcspn(name, "@"));
	*result = result_new(id, "");
	json_set_count(*result, "attempt", (uint64_t)attempt);
	return 0;
}

static int join_log(struct record *record, struct error *err)
{
	AUTO(log_close) struct log_files log = LOG_FILES_NONE;
	if (!file_exists(record->dir, LOG_TAIL_FILE))
		return 0;
	TRY(record_open_log(record, &log, err));
	return record_join_log(record, &log, err);
}

/* The caller holds the lock, so a run that has not ended never will. */
static int close_crashed(struct record *record, struct error *err)
{
	struct ending ending = {REASON_CRASHED,
	                        .detail =
	                                "the supervisor died; the figures go up to its last event, "
	                                "and lack the usage, the counts for each host and any "
	                                "call in flight"};
	AUTO_JSON cJSON *result = NULL;
	if (parser_recover(record->dir, RECORD_RESULT, &result, err) < 0)
		return error_context(err, "%s", record->path);
	if (result) {
		unlinkat(record->dir, RECORD_RUNNING, 0);
		return 0;
	}
	if (parser_recover(record->dir, RECORD_RUNNING, &result, err) < 0)
		return error_context(err, "%s", record->path);
	if (!result && !file_exists(record->dir, RECORD_RUNNING) &&
	    !file_exists(record->dir, RECORD_RESULT))
		return 0;
	if (!result) {
		TRY(replace_lost(record, &result, err));
		strcpy(ending.detail, "the machine stopped before the record was on disk");
	}
	TRY(remove_staging(result, err));
	TRY(replay_events(record->dir, result, err));
	TRY(join_log(record, err));
	result_end(result, &ending, json_count(result, "duration_ms"));
	remove_unfinished(record);
	AUTO_EVENTS struct events events = EVENTS_NONE;
	if (record_open_events(record, &events, json_text(result, "id", ""), err) == 0)
		events_end(&events, result, err);
	record->synced = json_count(result, "approvals.requests_sent");
	TRY(record_end(record, result, err));
	return 1;
}

/* Moves the last attempt's files aside, its result last. Returns the next attempt's number. */
static int put_aside(const struct record *record, struct error *err)
{
	AUTO_LIST struct list names = {0};
	AUTO_JSON cJSON *last = NULL;
	if (parser_recover(record->dir, RECORD_RESULT, &last, err) < 0)
		return error_context(err, "%s", record->path);
	if (!last)
		return current_attempt(record, err);
	int attempt = (int)json_count(last, "attempt");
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

/* A run's lock is exclusive. A shared one is a sweep's, which holds it for a moment. */
static int lock(int dir)
{
	for (int tries = 0; flock(dir, LOCK_EX | LOCK_NB) < 0; tries++) {
		if (errno != EWOULDBLOCK || tries == LOCK_TIMEOUT_MS ||
		    flock(dir, LOCK_SH | LOCK_NB) < 0 || flock(dir, LOCK_UN) < 0)
			return -errno;
		clock_sleep_ms(1);
	}
	return 0;
}

int record_lock(struct record *record, const char *state_dir, const char *name, uid_t caller,
                struct error *err)
{
	struct flock mark = {.l_type = F_RDLCK, .l_start = caller, .l_len = 1};
	record->path = run_path(state_dir, name);
	/* The directory may be pruned between the open and the lock. */
	for (struct stat status = {0}; !status.st_nlink;) {
		fd_close(&record->dir);
		record->dir = file_open_directory(AT_FDCWD, record->path, 0700);
		if (record->dir >= 0 && fcntl(record->dir, F_OFD_SETLK, &mark) == 0 &&
		    lock(record->dir) == 0 && fstat(record->dir, &status) == 0)
			continue;
		if (errno != EWOULDBLOCK)
			return error_system(err, "cannot make %s", record->path);
		return error_set(err, EBUSY,
		                 "a run with the id %.*s is already running; wait for it, stop it, "
		                 "or choose another --id",
		                 (int)strcspn(name, "@"), name);
	}
	record->locked = true;
	TRY(close_crashed(record, err));
	return 0;
}

bool record_is_wanted_by(const struct record *record, uid_t caller)
{
	struct flock mark = {.l_type = F_WRLCK, .l_start = caller, .l_len = 1};
	return fcntl(record->dir, F_OFD_GETLK, &mark) < 0 || mark.l_type != F_UNLCK;
}

static int by_attempt(const cJSON *one, const cJSON *other)
{
	return (int)json_count(one, "attempt") - (int)json_count(other, "attempt");
}

int record_read_attempts(const struct record *record, cJSON **attempts, struct error *err)
{
	AUTO_JSON cJSON *results = cJSON_CreateArray();
	AUTO_LIST struct list numbers = {0};
	if (file_list(record->dir, "attempts", &numbers) < 0 && errno != ENOENT)
		return error_system(err, "cannot read the earlier attempts");
	for (size_t i = 0; i <= numbers.count; i++) {
		AUTO_FREE char *path = i < numbers.count ? mem_format("attempts/%s/" RECORD_RESULT,
		                                                      numbers.items[i])
		                                         : mem_strdup(RECORD_RESULT);
		cJSON *result;
		TRY(parser_recover(record->dir, path, &result, err));
		cJSON_AddItemToArray(results, result);
	}
	json_sort(results, by_attempt);
	*attempts = mem_take(&results);
	return 0;
}

int record_open_attempt(const struct record *record, uint64_t number)
{
	AUTO_FREE char *path = mem_format("attempts/%lu", number);
	int dir = openat(record->dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0 && errno == ENOENT &&
	    current_attempt(record, &(struct error){0}) == (int64_t)number)
		dir = openat(record->dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return dir < 0 ? -errno : dir;
}

int record_begin(struct record *record, cJSON *result, struct error *err)
{
	int attempt = put_aside(record, err);
	TRY(attempt);
	json_set_count(result, "attempt", (uint64_t)attempt);
	TRY(write_file(record, RECORD_FILE_RUNNING, result, err));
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
	return read_of_run(state_dir, id, RECORD_APPROVALS);
}

cJSON *record_read_result(const char *state_dir, const char *id)
{
	return read_of_run(state_dir, id, RECORD_RESULT);
}

int record_sweep(const char *state_dir, const char *id, struct error *err)
{
	AUTO_RECORD struct record record = {.path = run_path(state_dir, id)};
	record.dir = open(record.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (record.dir < 0)
		return 0;
	struct stat result;
	bool has_result = fstatat(record.dir, RECORD_RESULT, &result, 0) == 0;
	if (file_exists(record.dir, RECORD_RUNNING) || (has_result && !result.st_size))
		return flock(record.dir, LOCK_EX | LOCK_NB) < 0 ? 0 : close_crashed(&record, err);
	/* Its supervisor died before the record was begun. */
	if (!has_result && flock(record.dir, LOCK_SH | LOCK_NB) == 0) {
		remove_unfinished(&record);
		rmdir(record.path);
	}
	return 0;
}

void record_unlock(struct record *record)
{
	/* A run that was refused leaves no record. This fails if there is an earlier one. */
	if (record->locked && !record->begun)
		rmdir(record->path);
	fd_close(&record->dir);
	mem_release(&record->path);
	*record = (struct record){.dir = -1, .waiting = record->waiting};
}

void record_close(struct record *record)
{
	record_unlock(record);
	waiting_close(&record->waiting);
}

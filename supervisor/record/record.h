/* Records: what Paddock keeps of each run, in the state directory.
 *
 * A run's folder is STATE/runs/NAME; name.h says what the name is. Only root can enter it, and the
 * run's supervisor holds a lock on it. While the run lasts it has running.json, and afterwards
 * result.json, beside the events (events.h) and the output (log.h). Earlier attempts are in
 * attempts/N. A folder that has running.json and no lock belongs to a run that crashed, and whoever
 * finds it writes the result. */
#pragma once

#include "base/json.h"
#include "supervisor/common/record_files.h"
#include "supervisor/record/events.h"
#include "supervisor/record/log.h"
#include "supervisor/record/waiting.h"

#include <sys/types.h>

#define RECORD_STOP_FILE "STOP"
/* A key of running.json: the unfinished folders that a sweep must remove. */
#define RECORD_STAGING "staging"
#define RECORD_PAUSED "paused"

struct record {
	int dir;
	char *path;
	/* A pooled sandbox's files are made here, since it has no id yet. */
	struct waiting_folder waiting;
	bool locked, begun;
	/* Whether what is written from now on must outlast a power cut. */
	bool synced;
	/* Makes each change for a front that has no root, and adds the submitter to a result. NULL
	 * while this process can write for itself. */
	int (*change)(void *changer, const struct record_change *change, struct error *err);
	void *changer;
};

#define RECORD_NONE ((struct record){.dir = -1})
#define AUTO_RECORD AUTO(record_close)

/* PADDOCK_STATE_DIR, or the default. */
const char *record_state_dir_name(void);

/* The real path of the state directory, which is made if `create` is set. */
int record_state_dir(bool create, char **path, struct error *err);

int record_check_id(const char *id, struct error *err);
char *record_new_id(void);

/* Refuses a record that is running, with -EBUSY. `caller` is a job's submitter, or 0. */
int record_lock(struct record *record, const char *state_dir, const char *name, uid_t caller,
                struct error *err);

/* Undoes record_lock, and keeps the waiting folder. */
void record_unlock(struct record *record);

/* After record_lock: whether another process has it, or is trying to, for the same caller. */
bool record_is_wanted_by(const struct record *record, uid_t caller);

/* Opens the folder that has the files of one attempt. */
int record_open_attempt(const struct record *record, uint64_t number);

/* The results of the locked record's attempts, oldest first. */
int record_read_attempts(const struct record *record, cJSON **attempts, struct error *err);

/* Puts the last attempt aside, and sets the new one's number in `result`. */
int record_begin(struct record *record, cJSON *result, struct error *err);

/* Opens a file of the record with `flags`, and makes it if it is missing. If the record has no
 * folder yet, the file lies in the waiting folder. */
int record_open_file(struct record *record, const char *name, int flags, struct error *err);
int record_open_log(struct record *record, struct log_files *log, struct error *err);
int record_open_events(struct record *record, struct events *events, const char *id,
                       struct error *err);

/* Moves the log's tail to the end of output.log. */
int record_join_log(const struct record *record, const struct log_files *log, struct error *err);

int record_remove_file(const struct record *record, enum record_file file, struct error *err);

/* Replaces running.json, and makes sure that it and the result would outlast a power cut. */
int record_update(struct record *record, const cJSON *result, struct error *err);

/* The list of open questions, which is there only while it is not empty. */
int record_write_approvals(const struct record *record, const cJSON *list, struct error *err);
cJSON *record_read_approvals(const char *state_dir, const char *id);

int record_end(const struct record *record, const cJSON *result, struct error *err);

/* What a run wrote when it began, if it has not ended; else NULL. */
cJSON *record_read_running(const char *state_dir, const char *id);

/* A finished run's result, or NULL. */
cJSON *record_read_result(const char *state_dir, const char *id);

/* Gives a run whose supervisor has died the result `crashed`. Returns 1 if it was such a run. */
int record_sweep(const char *state_dir, const char *id, struct error *err);

void record_close(struct record *record);

/* A run's directory, STATE/runs/ID. Its supervisor holds a lock on it. While the run lasts it has
 * running.json, and afterwards result.json; earlier attempts are in attempts/N. */
#pragma once

#include "base/json.h"

#define RECORD_STOP_FILE "STOP"

struct record {
	int dir;
	char *path;
};

#define RECORD_NONE ((struct record){.dir = -1})
#define AUTO_RECORD AUTO(record_close)

/* The real path of the state directory, which is made if `create` is set. */
int record_state_dir(bool create, char **path, struct error *err);

int record_check_id(const char *id, struct error *err);
char *record_new_id(void);

/* Takes the directory for the run in `result`, and sets its attempt there. */
int record_begin(struct record *record, const char *state_dir, cJSON *result, struct error *err);

int record_end(const struct record *record, const cJSON *result, struct error *err);

/* What a run wrote when it began, if it has not ended; else NULL. */
cJSON *record_read_running(const char *state_dir, const char *id);

/* A finished run's result, or NULL. */
cJSON *record_read_result(const char *state_dir, const char *id);

/* Gives a run whose supervisor has died the result `crashed`. Returns 1 if it was such a run. */
int record_sweep(const char *state_dir, const char *id, struct error *err);

void record_close(struct record *record);

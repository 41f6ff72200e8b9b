/* The files of a record that are replaced or removed while its run lasts. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define RECORD_RUNNING "running.json"
#define RECORD_RESULT "result.json"
#define RECORD_APPROVALS "approvals.json"
#define RECORD_FRAMES "frames.tar"
#define RECORD_FRAMES_ENCRYPTED "frames.tar.age"

enum record_file {
	RECORD_FILE_RUNNING,
	RECORD_FILE_RESULT,
	RECORD_FILE_APPROVALS,
	RECORD_FILE_LOG_TAIL,
	RECORD_FILE_FRAMES,
	RECORD_FILE_FRAMES_ENCRYPTED,
	RECORD_FILES
};

struct record_change {
	enum record_file file;
	/* NULL removes the file. */
	const char *text;
	/* Whether the change must outlast a power cut. */
	bool synced;
};

/* `dir` is the record's folder, and `path` its name in messages. The result takes the place of
 * running.json. */
int record_files_change(int dir, const char *path, const struct record_change *change,
                        struct error *err);

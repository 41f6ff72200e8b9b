#include "supervisor/common/record_files.h"

#include "base/file.h"
#include "protocol/recorder.h"

#include <unistd.h>

static const char *const names[RECORD_FILES] = {
	[RECORD_FILE_RUNNING] = RECORD_RUNNING,
	[RECORD_FILE_RESULT] = RECORD_RESULT,
	[RECORD_FILE_APPROVALS] = RECORD_APPROVALS,
	[RECORD_FILE_LOG_TAIL] = LOG_TAIL_FILE,
	[RECORD_FILE_FRAMES] = RECORD_FRAMES,
	[RECORD_FILE_FRAMES_ENCRYPTED] = RECORD_FRAMES_ENCRYPTED,
};

int record_files_change(int dir, const char *path, const struct record_change *change,
                        struct error *err)
{
	const char *name = names[change->file];
	if (!change->text)
		return unlinkat(dir, name, 0) < 0 && errno != ENOENT
		               ? error_system(err, "cannot remove %s/%s", path, name)
		               : 0;
	struct file_content content = {.text = change->text,
	                               .mode = 0600,
	                               .owner = OWNER_UNCHANGED,
	                               .synced = change->synced};
	if (file_replace(dir, name, &content) < 0)
		return error_system(err, "cannot write %s/%s", path, name);
	if (change->file == RECORD_FILE_RESULT)
		unlinkat(dir, RECORD_RUNNING, 0);
	return 0;
}

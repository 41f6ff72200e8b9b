#include "supervisor/record/receipt.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/result.h"

#include <fcntl.h>

static char *path_of(const char *state_dir, const cJSON *result)
{
	return mem_format("%s/" RECEIPTS_DIR "/%s@%lu.json", state_dir, json_text(result, "id", ""),
	                  json_count(result, RESULT_SUBMITTER));
}

int receipt_read(const char *state_dir, const cJSON *result, cJSON **attempts, struct error *err)
{
	AUTO_FREE char *path = path_of(state_dir, result);
	int outcome = parser_read(AT_FDCWD, path, attempts, err);
	if (outcome == -ENOENT)
		*attempts = cJSON_CreateArray();
	return outcome == -ENOENT ? 0 : outcome;
}

int receipt_keep(const char *state_dir, const cJSON *attempts, struct error *err)
{
	static const char *const kept[] = {"attempt",   "started",  "reason",   "ok",
	                                   "payload",   "job_hash", "identity", "out_dir",
	                                   "approvals", NULL};
	const cJSON *last = NULL;
	uint64_t sent = 0;
	JSON_EACH (attempt, attempts) {
		sent += json_count(attempt, "approvals.requests_sent");
		last = attempt;
	}
	AUTO_JSON cJSON *receipt = NULL;
	AUTO_FREE char *path = path_of(state_dir, last);
	/* A later success must settle what an earlier receipt has. */
	if (!sent && !file_exists(AT_FDCWD, path))
		return 0;
	TRY(receipt_read(state_dir, last, &receipt, err));
	JSON_EACH (attempt, attempts)
		cJSON_AddItemToArray(receipt, json_pick(attempt, kept));
	AUTO_FREE char *folder = path_parent(path);
	AUTO_FREE char *text = json_format(receipt, true);
	AUTO_CLOSE int dir = file_open_directory(AT_FDCWD, folder, 0700);
	struct file_content content = {
		.text = text, .mode = 0600, .owner = OWNER_UNCHANGED, .synced = true};
	if (dir < 0 || file_replace(dir, path_name(path), &content) < 0)
		return error_system(err, "cannot write %s", path);
	return 0;
}

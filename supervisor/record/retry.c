#include "supervisor/record/retry.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "supervisor/outputs/manifest.h"
#include "supervisor/record/events.h"
#include "supervisor/record/identity.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/receipt.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_MANIFEST_SIZE = 64 * MIB };

/* For an attempt that has no "identity". Its first event, if the record is still here, has the
 * limits and rules that went into its hash. */
static bool has_same_job_hash(const struct retry *retry, const cJSON *earlier)
{
	AUTO_CLOSE int dir = record_open_attempt(retry->record, json_count(earlier, "attempt"));
	AUTO_JSON cJSON *start = dir < 0 ? NULL : events_read_first(dir);
	const char *hash = json_text(earlier, "job_hash", "");
	return strcmp(hash, identity_job_hash(retry->settings->json, NULL).hex) == 0 ||
	       strcmp(hash,
	              identity_job_hash(retry->settings->json, json_get(start, "profile")).hex) ==
	               0;
}

static int check_same_job(const struct retry *retry, const cJSON *earlier, bool done,
                          const cJSON *result, struct error *err)
{
	const cJSON *identity = json_get(earlier, "identity");
	AUTO_LIST struct list keys = {0};
	if (identity)
		keys = identity_differences(identity, json_get(result, "identity"), done);
	else if (!has_same_job_hash(retry, earlier))
		list_add(&keys, "command, variables, rules, limits or mount targets");
	if (!keys.count)
		return 0;
	AUTO_FREE char *names = list_join(&keys, ", ");
	return error_set(err, EEXIST,
	                 "the id %s belongs to a different job, which differs in %.300s; choose "
	                 "another --id, or give --again",
	                 json_text(result, "id", ""), names);
}

static int adopt(const struct retry *retry, const cJSON *earlier, const char *out_dir,
                 cJSON *result, struct error *err)
{
	TRY(check_same_job(retry, earlier, true, result, err));
	json_set_count(result, "attempt", json_count(earlier, "attempt"));
	json_set_text(result, "out_dir", out_dir);
	return 1;
}

/* The folder belongs to the caller, who may have put a link or a FIFO there. */
static int read_manifest(const char *path, cJSON **manifest, struct error *err)
{
	struct stat status;
	AUTO_BUFFER struct buffer text = {0};
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd >= 0 && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
		return error_invalid(err, "%s is not a regular file", path);
	if (fd < 0 || fd_read_all(fd, MAX_MANIFEST_SIZE, &text) < 0)
		return error_system(err, "cannot read %s", path);
	return parser_run(parser_value, &text, manifest, err) < 0 ? error_context(err, "%s", path)
	                                                          : 0;
}

static int check_published(const struct retry *retry, cJSON *result, struct error *err)
{
	AUTO_FREE char *folder = mem_format("%s/%s", retry->out, json_text(result, "id", ""));
	AUTO_FREE char *path = mem_format("%s/" MANIFEST_FILE, folder);
	AUTO_JSON cJSON *manifest = NULL;
	if (!file_exists(AT_FDCWD, folder))
		return 0;
	if (read_manifest(path, &manifest, err) < 0)
		return error_remedy(err, "%s is in the way; move it, or choose another --id",
		                    folder);
	return adopt(retry, manifest, folder, result, err);
}

/* A job whose command could not even start may be corrected under the same id. So may one that a
 * power cut has left nothing known of. */
static bool binds_the_id(const cJSON *attempt)
{
	const cJSON *status = json_get(attempt, "payload.exit_code");
	if (!*json_text(attempt, "job_hash", ""))
		return false;
	if (cJSON_IsNumber(status))
		return status->valueint != EXIT_CANNOT_RUN && status->valueint != EXIT_NOT_FOUND;
	return strcmp(json_text(attempt, "reason", ""), result_reason_name(REASON_ERROR)) != 0 ||
	       !cJSON_IsNull(json_get(attempt, "payload.signal"));
}

/* A success whose files were discarded has not done the job of a run that would publish them. A
 * release that stored no "identity" took it for done, and so it stays. */
static bool has_done_the_job(const struct retry *retry, const cJSON *attempt)
{
	bool discarded_files = json_first(json_get(attempt, "outputs")) &&
	                       !*json_text(attempt, "out_dir", "") && json_get(attempt, "identity");
	bool would_publish = retry->out && retry->settings->outputs.count;
	return json_flag(attempt, "ok") && !(discarded_files && would_publish);
}

/* What the earlier attempts come to. Each member may be NULL. */
struct history {
	/* The last attempt that did the job, and the last that says which job the id is for. */
	const cJSON *done, *binding;
	/* The last since `done` that sent an approved request. */
	const cJSON *unsettled;
};

static struct history read_history(const struct retry *retry, const cJSON *attempts)
{
	struct history history = {0};
	JSON_EACH (attempt, attempts) {
		if (binds_the_id(attempt))
			history.binding = attempt;
		if (has_done_the_job(retry, attempt)) {
			history.done = attempt;
			history.unsettled = NULL;
		} else if (json_count(attempt, "approvals.requests_sent")) {
			history.unsettled = attempt;
		}
	}
	return history;
}

static int check_done(const struct retry *retry, const cJSON *done, cJSON *result,
                      struct error *err)
{
	/* A submitter can empty its published folder, and cannot remove it. */
	bool trusts_record = done && json_get(result, RESULT_SUBMITTER);
	int published = retry->out && !trusts_record ? check_published(retry, result, err) : 0;
	if (published || !done)
		return published;
	return adopt(retry, done, json_text(done, "out_dir", ""), result, err);
}

/* An attempt from a receipt has no id. */
static int refuse_repeat(const cJSON *attempt, const cJSON *result, struct error *err)
{
	return error_set(err, EEXIST,
	                 "attempt %lu of %s, at %s, sent a request that a person approved, and a "
	                 "retry could repeat it; %s, and then %s",
	                 json_count(attempt, "attempt"), json_text(result, "id", ""),
	                 json_text(attempt, "started", ""),
	                 json_get(attempt, "id")
	                         ? "check what it did"
	                         : "its record has been pruned, so ask the site what it did",
	                 json_get(result, RESULT_SUBMITTER)
	                         ? "submit the job under another --id"
	                         : "give --repeat-approved; --again is not enough");
}

int retry_check(const struct retry *retry, cJSON *result, struct error *err)
{
	AUTO_JSON cJSON *attempts = NULL;
	AUTO_JSON cJSON *recorded = NULL;
	TRY(receipt_read(retry->state_dir, result, &attempts, err));
	if (record_read_attempts(retry->record, &recorded, err) < 0)
		return error_context(err, "%s", retry->record->path);
	JSON_EACH (attempt, recorded)
		cJSON_AddItemReferenceToArray(attempts, attempt);
	struct history history = read_history(retry, attempts);
	int done = retry->again ? 0 : check_done(retry, history.done, result, err);
	if (done)
		return done;
	if (history.unsettled && !retry->repeats_approved)
		return refuse_repeat(history.unsettled, result, err);
	return history.binding && !retry->again
	               ? check_same_job(retry, history.binding, false, result, err)
	               : 0;
}

#include "supervisor/record/retry.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "supervisor/outputs/manifest.h"
#include "supervisor/plan/secret.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_MANIFEST = 64 * MIB };

struct digest retry_job_hash(const cJSON *profile)
{
	static const char *const whole[] = {"command", "workdir", "limits", "outputs", "env",
	                                    "apis",    "budget",  "agent",  NULL};
	static const char *const rules[] = {"allow", "allow_public", "deny", "private",
	                                    "only",  "ask_hosts",    NULL};
	AUTO_JSON cJSON *job = json_pick(profile, whole);
	json_set(job, "network", json_pick(json_get(profile, "network"), rules));
	secret_mask_variables(json_get(job, "env"));
	JSON_EACH (rule, json_get(job, "outputs"))
		if (json_get(rule, "schema"))
			json_set(rule, "schema", cJSON_CreateTrue());
	JSON_EACH (entry, json_get(job, "apis"))
		cJSON_DeleteItemFromObjectCaseSensitive(entry, "key");
	AUTO_LIST struct list targets = {0};
	JSON_EACH (mount, json_get(profile, "mounts"))
		list_add(&targets, json_text(mount, "to", json_text(mount, "from", "")));
	list_sort(&targets);
	json_set(job, "mounts", json_new_strings(&targets));
	return digest_of_json(job);
}

static int check_same_job(const cJSON *earlier, const cJSON *result, struct error *err)
{
	if (strcmp(json_text(earlier, "job_hash", ""), json_text(result, "job_hash", "")) == 0)
		return 0;
	return error_set(
		err, EEXIST,
		"the id %s belongs to a different job: its command, variables, rules, limits or "
		"mount targets differ; choose another --id, or give --again",
		json_text(result, "id", ""));
}

static int adopt(const cJSON *earlier, const char *out_dir, cJSON *result, struct error *err)
{
	TRY(check_same_job(earlier, result, err));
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
	if (fd < 0 || fd_read_all(fd, LARGEST_MANIFEST, &text) < 0)
		return error_system(err, "cannot read %s", path);
	return json_parse(buffer_text(&text), manifest, err) < 0 ? error_context(err, "%s", path)
	                                                         : 0;
}

static int check_published(const char *out, cJSON *result, struct error *err)
{
	AUTO_FREE char *folder = mem_format("%s/%s", out, json_text(result, "id", ""));
	AUTO_FREE char *path = mem_format("%s/" MANIFEST_FILE, folder);
	AUTO_JSON cJSON *manifest = NULL;
	if (!file_exists(AT_FDCWD, folder))
		return 0;
	if (read_manifest(path, &manifest, err) < 0)
		return error_remedy(err, "%s is in the way; move it, or choose another --id",
		                    folder);
	return adopt(manifest, folder, result, err);
}

/* A power cut took all that was known of it. */
static bool is_lost(const cJSON *attempt)
{
	return !*json_text(attempt, "job_hash", "");
}

/* A job that Paddock could not even start may be corrected under the same id. */
static bool binds_the_id(const cJSON *attempt)
{
	return strcmp(json_text(attempt, "reason", ""), result_reason_name(REASON_ERROR)) != 0 ||
	       !cJSON_IsNull(json_get(attempt, "payload.exit_code")) ||
	       !cJSON_IsNull(json_get(attempt, "payload.signal"));
}

int retry_check(const struct record *record, const char *out, cJSON *result, struct error *err)
{
	AUTO_JSON cJSON *attempts = NULL;
	if (record_read_attempts(record, &attempts, err) < 0)
		return error_context(err, "%s", record->path);
	uint64_t submitter = json_count(result, RESULT_SUBMITTER);
	JSON_EACH (attempt, attempts)
		if (submitter && !is_lost(attempt) &&
		    json_count(attempt, RESULT_SUBMITTER) != submitter)
			return error_set(err, EEXIST,
			                 "the id %s belongs to another caller; choose another",
			                 json_text(result, "id", ""));
	const cJSON *last = NULL;
	JSON_EACH (attempt, attempts)
		if (json_flag(attempt, "ok") ||
		    (!json_flag(last, "ok") && !is_lost(attempt) && binds_the_id(attempt)))
			last = attempt;
	/* A submitter can empty its published folder, and cannot remove it. */
	int published = out && !(submitter && json_flag(last, "ok"))
	                        ? check_published(out, result, err)
	                        : 0;
	if (published)
		return published;
	if (json_flag(last, "ok"))
		return adopt(last, json_text(last, "out_dir", ""), result, err);
	JSON_EACH (attempt, attempts)
		if (json_count(attempt, "approvals.requests_sent"))
			return error_set(
				err, EEXIST,
				"attempt %lu of %s sent a request that a person approved, and a "
				"retry could repeat it; check what it did, and then give --again",
				json_count(attempt, "attempt"), json_text(result, "id", ""));
	return last ? check_same_job(last, result, err) : 0;
}

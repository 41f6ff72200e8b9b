#include "supervisor/record/retry.h"

#include "base/file.h"
#include "supervisor/outputs/manifest.h"
#include "supervisor/plan/secret.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <string.h>

struct digest retry_job_hash(const cJSON *profile)
{
	static const char *const whole[] = {"command", "workdir", "limits", "outputs", "env",
	                                    "apis",    "budget",  "agent",  NULL};
	static const char *const rules[] = {"allow", "allow_public", "deny", "private", NULL};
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

static int check_published(const char *out, cJSON *result, struct error *err)
{
	AUTO_FREE char *folder = mem_format("%s/%s", out, json_text(result, "id", ""));
	AUTO_FREE char *path = mem_format("%s/" MANIFEST_FILE, folder);
	AUTO_JSON cJSON *manifest = NULL;
	if (!file_exists(AT_FDCWD, folder))
		return 0;
	if (json_read(AT_FDCWD, path, &manifest, err) < 0)
		return error_remedy(err, "%s is in the way; move it, or choose another --id",
		                    folder);
	return adopt(manifest, folder, result, err);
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
	int published = out ? check_published(out, result, err) : 0;
	if (published)
		return published;
	AUTO_JSON cJSON *attempts = record_read_attempts(record);
	const cJSON *last = NULL;
	JSON_EACH (attempt, attempts)
		if (json_flag(attempt, "ok") || (!json_flag(last, "ok") && binds_the_id(attempt)))
			last = attempt;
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

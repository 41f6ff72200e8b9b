/* Covers: supervisor/profile/setting.c supervisor/profile/keys.c supervisor/profile/api_readers.c
 * supervisor/profile/network_readers.c supervisor/profile/output_readers.c supervisor/profile/job.c
 */
#include "supervisor/profile/profile.h"
#include "base/text.h"
#include "supervisor/profile/job.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/settings.h"
#include "tests/fuzz/fuzz.h"

static const char base[] =
	"{\"limits\":{\"memory\":1e9,\"pids\":9},\"budget\":{\"turns\":9},\"pass_env\":[\"TZ\"],"
	"\"network\":{\"allow\":[\".ok.test\"]}}";

static void as_profile(const char *text)
{
	AUTO_JSON cJSON *written = NULL;
	AUTO_JSON cJSON *canonical = NULL;
	AUTO_JSON cJSON *again = NULL;
	if (json_parse(text, &written, IGNORED) < 0 ||
	    setting_read_object(profile_keys, written, "/", &canonical, IGNORED) < 0)
		return;
	REQUIRE(setting_read_object(profile_keys, canonical, "/", &again, IGNORED) == 0);
	REQUIRE(cJSON_Compare(canonical, again, true));
	profile_override(again, canonical);
	profile_complete(again);
	AUTO_SETTINGS struct profile_settings settings = settings_read(again);
	REQUIRE(settings.json == again);
}

/* Whatever a job says, the keys that give access stay as the base has them. */
static void as_job(struct buffer *text)
{
	static const char *const fixed[] = {"mounts",
	                                    "runtimes",
	                                    "root",
	                                    "browser",
	                                    "seccomp",
	                                    "secrets",
	                                    "apis",
	                                    "approval",
	                                    "pass_env",
	                                    "network.allow",
	                                    "network.allow_public",
	                                    "network.ask_hosts",
	                                    "network.private",
	                                    "network.resolve",
	                                    "network.publish"};
	AUTO_JSON cJSON *before = cJSON_Parse(base);
	AUTO_JSON cJSON *after = cJSON_Parse(base);
	AUTO_FREE char *id = NULL;
	AUTO_JSON cJSON *job = NULL;
	/* What the parser refuses is tried as well, since a subverted parser can return anything.
	 */
	if (job_parse(text, &job, IGNORED) < 0) {
		json_release(&job);
		json_parse(buffer_text(text), &job, IGNORED);
	}
	if (!job || job_apply(job, after, &id, IGNORED) < 0)
		return;
	for (size_t i = 0; i < COUNT_OF(fixed); i++)
		REQUIRE(!json_get(after, fixed[i]) ||
		        cJSON_Compare(json_get(before, fixed[i]), json_get(after, fixed[i]), true));
	REQUIRE(json_number(after, "limits.memory") <= 1e9 &&
	        json_number(after, "budget.turns") <= 9);
}

FUZZ(input)
{
	if (text_decode(input, IGNORED) < 0)
		return;
	as_profile(buffer_text(input));
	as_job(input);
}

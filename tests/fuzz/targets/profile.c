/* Covers: supervisor/profile/setting.c supervisor/profile/keys.c supervisor/profile/values.c
 * supervisor/profile/network.c supervisor/profile/apis.c supervisor/profile/outputs.c
 * supervisor/profile/job.c */
#include "supervisor/profile/profile.h"
#include "base/text.h"
#include "supervisor/profile/job.h"
#include "supervisor/profile/keys.h"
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
	REQUIRE(setting_find(profile_keys, "limits.memory"));
}

/* Whatever a job says, the keys that give access stay as the base has them. */
static void as_job(const char *text)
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
	if (job_apply(text, after, &id, IGNORED) < 0)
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
	as_job(buffer_text(input));
}

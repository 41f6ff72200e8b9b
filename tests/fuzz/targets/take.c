/* Covers: supervisor/pool/take.c */
#include "supervisor/pool/take.h"

#include "supervisor/profile/keys.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static const char pool[] = "{\"limits\":{\"time\":60,\"memory\":1e9},\"budget\":{\"turns\":9},"
			   "\"network\":{\"allow\":[\".ok.test\"]}}";

/* Whatever a taker says, no limit rises, and a job's submitter names no file or secret. */
static void take_as(struct buffer *text, const struct owner *submitter)
{
	static const char *const late[] = {"labels",  "limits",     "budget", "network",
	                                   "secrets", "secret_env", "login"};
	AUTO_JSON cJSON *before = cJSON_Parse(pool);
	AUTO_JSON cJSON *after = cJSON_Parse(pool);
	AUTO_JSON cJSON *result = cJSON_CreateObject();
	struct claim claim = {.context = &(struct run_context){0},
	                      .options = {.profile = after, .submitter = submitter},
	                      .result = result};
	int outcome = take_apply(text, &claim, IGNORED);
	mem_release(&claim.id);
	clearenv();
	if (outcome < 0)
		return;
	REQUIRE(json_number(after, "limits.time") <= 60 && json_number(after, "budget.turns") <= 9);
	REQUIRE(json_number(after, "limits.memory") == 1e9);
	REQUIRE(cJSON_Compare(json_get(before, "network.allow"), json_get(after, "network.allow"),
	                      true));
	for (size_t i = 0; i < COUNT_OF(late) - (submitter ? 3 : 0); i++)
		cJSON_DeleteItemFromObjectCaseSensitive(after, late[i]);
	REQUIRE(!json_first(after) && !(submitter && claim.options.repeats_approved));
}

FUZZ(input)
{
	take_as(input, NULL);
	take_as(input, &(struct owner){.uid = 1000});
}

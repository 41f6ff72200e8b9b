#include "supervisor/record/description.h"

#include "base/digest.h"
#include "supervisor/profile/variables.h"

#include <string.h>

cJSON *description_make(const cJSON *profile, struct redactor *redactor, cJSON *result)
{
	static const char *const in_result[] = {"command", "labels", NULL};
	AUTO_JSON cJSON *copied = json_pick(profile, in_result);
	JSON_EACH (part, copied)
		redact_json(redactor, json_set(result, part->string, cJSON_Duplicate(part, true)));
	const char *isolation = json_text(profile, "isolation", "container");
	json_set_text(result, "isolation", isolation);
	if (strcmp(isolation, "vm") == 0)
		json_set_text(result, "accelerator",
		              json_flag(profile, "vm.emulate") ? "emulation" : "kvm");
	cJSON *shown = cJSON_Duplicate(profile, true);
	variables_mask(json_get(shown, "env"));
	/* These have numbers that are limits, and names of secrets where a value would stand. */
	AUTO_LIST struct list unredacted =
		list_of("limits", "budget", "secrets", "secret_env", NULL);
	JSON_EACH (part, shown)
		if (!list_has(&unredacted, part->string))
			redact_json(redactor, part);
	json_set_text(result, "profile_hash", digest_of_json(shown).hex);
	return shown;
}

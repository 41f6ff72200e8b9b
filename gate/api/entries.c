/* The list of APIs, which the code that dials and inspects needs as well. */
#include "gate/api/apis.h"

#include <string.h>

int apis_open(struct apis *apis, const cJSON *settings, struct error *err)
{
	apis->entries = json_get(settings, "apis");
	apis->budget.ceilings = json_get(settings, "budget");
	AUTO_JSON cJSON *scrubbing = cJSON_CreateObject();
	cJSON *api_keys = json_set(scrubbing, "values", cJSON_CreateArray());
	JSON_EACH (entry, apis->entries)
		cJSON_AddItemToArray(api_keys, cJSON_Duplicate(json_get(entry, "secret"), false));
	return redactor_load_declared(&apis->scrubber, scrubbing, err);
}

bool apis_has_host(const struct apis *apis, const char *host)
{
	JSON_EACH (entry, apis->entries)
		if (strcmp(json_text(entry, "name", ""), host) == 0)
			return true;
	return false;
}

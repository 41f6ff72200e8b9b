/* The list of APIs, which the code that dials and inspects needs as well. */
#include "gate/api/apis.h"

#include <string.h>

int apis_open(struct apis *apis, const cJSON *settings, struct redactor *redactor,
              struct error *err)
{
	const cJSON *entries = json_get(settings, "apis");
	while (apis->count)
		mem_release(&apis->items[--apis->count].key.values[0]);
	apis->items = mem_resize(apis->items, json_length(entries) + 1, sizeof *apis->items);
	JSON_EACH (entry, entries) {
		struct api *api = &apis->items[apis->count++];
		api->entry = entry;
		key_open(&api->key, entry);
	}
	apis->budget.ceilings = json_get(settings, "budget");
	apis->redactor = redactor;
	apis->redaction = json_get(settings, "redact");
	return apis_hide_keys(apis, err);
}

static int reload(struct redactor *redactor, const cJSON *settings, bool guesses, struct error *err)
{
	redactor_free(redactor);
	*redactor = (struct redactor){0};
	return guesses ? redactor_load(redactor, settings, err)
	               : redactor_load_declared(redactor, settings, err);
}

int apis_hide_keys(struct apis *apis, struct error *err)
{
	AUTO_JSON cJSON *only_keys = cJSON_Parse("{\"values\":[]}");
	AUTO_JSON cJSON *all = cJSON_Duplicate(apis->redaction, true);
	EACH (api, *apis) {
		key_list_secrets(&api->key, json_get(only_keys, "values"));
		if (json_get(all, "values"))
			key_list_secrets(&api->key, json_get(all, "values"));
	}
	TRY(reload(&apis->scrubber, only_keys, false, err));
	return reload(apis->redactor, all, true, err);
}

bool apis_has_host(const struct apis *apis, const char *host)
{
	EACH (api, *apis)
		if (strcmp(json_text(api->entry, "name", ""), host) == 0)
			return true;
	return false;
}

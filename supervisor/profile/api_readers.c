/* The readers of the keys under "apis" and "approval". */
#include "base/text.h"
#include "policy/rules/rule.h"
#include "supervisor/caller/caller.h"
#include "supervisor/profile/readers.h"

#include <string.h>

int read_api_host(struct setting_input input, cJSON **out, struct error *err)
{
	struct rule rule;
	if (!cJSON_IsString(input.value))
		return setting_wrong_type(input.value, "a host", err);
	TRY(rule_parse(input.value->valuestring, &rule, err));
	if (rule.scope != RULE_HOST || rule.scheme == SCHEME_TCP || rule.host.is_address)
		return error_invalid(err, "an API has one host name, as in api.example.com or "
		                          "http://models.test:8080; "
		                          "network.resolve gives a name to an address");
	AUTO_FREE char *text = rule_format(&rule);
	*out = cJSON_CreateString(text);
	return 0;
}

int read_header_name(struct setting_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	if (text &&
	    text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")])
		return error_invalid(err, "\"%.80s\" is not the name of a header", text);
	return setting_word(input, out, err);
}

int read_api_request_rule(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *rule = NULL;
	TRY(read_request_rule(input, &rule, err));
	if (text_starts_with(cJSON_GetStringValue(rule), "ask"))
		return error_invalid(err, "an API's rules may allow or deny, not ask");
	*out = mem_take(&rule);
	return 0;
}

/* A program that is named by a path starts at the profile's folder. */
int read_host_command(struct setting_input input, cJSON **out, struct error *err)
{
	TRY(setting_command(input, out, err));
	cJSON *program = json_first(*out);
	AUTO_FREE char *path = strchr(program->valuestring, '/')
	                               ? caller_path(input.base, program->valuestring)
	                               : NULL;
	if (path)
		cJSON_SetValuestring(program, path);
	return 0;
}

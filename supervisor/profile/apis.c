#include "supervisor/profile/apis.h"

#include "base/text.h"
#include "policy/rules/rule.h"
#include "supervisor/caller.h"
#include "supervisor/profile/network.h"

#include <string.h>

static int read_host(struct setting_input input, cJSON **out, struct error *err)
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

static int read_header_name(struct setting_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	if (text &&
	    text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")])
		return error_invalid(err, "\"%.80s\" is not the name of a header", text);
	return setting_word(input, out, err);
}

static int read_api_request(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *rule = NULL;
	TRY(network_read_request(input, &rule, err));
	if (text_starts_with(cJSON_GetStringValue(rule), "ask"))
		return error_invalid(err, "an API's rules may allow or deny, not ask");
	*out = mem_take(&rule);
	return 0;
}

/* A program that is named by a path starts at the profile's folder. */
static int read_host_command(struct setting_input input, cJSON **out, struct error *err)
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

static const struct setting source_keys[] = {
	{"env", setting_word},
	{"file", setting_path},
	{"credential", setting_word},
	{"command", read_host_command},
	{"user", setting_word},
	{"as", setting_word},
	{0},
};

const struct setting apis_entry_keys[] = {
	{"host", read_host, .required = true, SETTING_USES(ONCE_DONE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"kind", setting_choice, .choices = "openai anthropic header", .required = true,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"key", .fields = source_keys, .required = true,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"auth_header", read_header_name, SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"base_path", setting_inner_path, SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"requests", read_api_request, .shape = SETTING_LIST,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"grant", setting_choice, .shape = SETTING_LIST,
         .choices = "hosted_tools remote_files background",
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"store", setting_flag, SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{0},
};

static const struct setting price_keys[] = {
	{"input", setting_number, .max = 1e9, .required = true},
	{"cached_input", setting_number, .max = 1e9},
	{"cache_write", setting_number, .max = 1e9},
	{"output", setting_number, .max = 1e9, .required = true},
	{"max_output", setting_count, .min = 1, .max = 1e9},
	{0},
};

const struct setting apis_budget_keys[] = {
	{"turns", setting_count, .max = 1e9,
         SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"tokens", setting_count, .max = 1e15,
         SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"usd", setting_number, .max = 1e9,
         SETTING_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"prices", .fields = price_keys, SETTING_MAP,
         SETTING_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{0},
};

const struct setting apis_approval_keys[] = {
	{"timeout", setting_time, .max = SETTING_MAX_SECONDS},
	{"total", setting_time, .max = SETTING_MAX_SECONDS},
	{"command", read_host_command},
	{"user", setting_word},
	{0},
};

const char *apis_variable_of(const cJSON *entry)
{
	const char *kind = json_text(entry, "kind", ""), *defaults = NULL;
	if (strcmp(kind, "openai") == 0)
		defaults = "OPENAI_API_KEY";
	else if (strcmp(kind, "anthropic") == 0)
		defaults = "ANTHROPIC_API_KEY";
	return json_text(entry, "key.as", json_text(entry, "key.env", defaults));
}

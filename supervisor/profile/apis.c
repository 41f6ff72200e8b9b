#include "supervisor/profile/apis.h"

#include "base/text.h"
#include "netns/gate/rules/rule.h"
#include "supervisor/caller.h"
#include "supervisor/profile/network.h"

#include <string.h>

static int read_host(struct key_input input, cJSON **out, struct error *err)
{
	struct rule rule;
	if (!cJSON_IsString(input.value))
		return key_wrong_type(input.value, "a host", err);
	TRY(rule_parse(input.value->valuestring, &rule, err));
	if (rule.reach != RULE_HOST || rule.scheme == SCHEME_TCP || rule.host.is_address)
		return error_invalid(err, "an API has one host name, as in api.example.com or "
		                          "http://models.test:8080; "
		                          "network.resolve gives a name to an address");
	AUTO_FREE char *text = rule_format(&rule);
	*out = cJSON_CreateString(text);
	return 0;
}

static int read_header_name(struct key_input input, cJSON **out, struct error *err)
{
	const char *text = cJSON_GetStringValue(input.value);
	if (text &&
	    text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")])
		return error_invalid(err, "\"%.80s\" is not the name of a header", text);
	return key_word(input, out, err);
}

static int read_api_request(struct key_input input, cJSON **out, struct error *err)
{
	AUTO_JSON cJSON *rule = NULL;
	TRY(network_read_request(input, &rule, err));
	if (text_starts_with(cJSON_GetStringValue(rule), "ask"))
		return error_invalid(err, "an API's rules may allow or deny, not ask");
	*out = mem_take(&rule);
	return 0;
}

/* A program that is named by a path starts at the profile's folder. */
static int read_host_command(struct key_input input, cJSON **out, struct error *err)
{
	TRY(key_command(input, out, err));
	cJSON *program = json_first(*out);
	AUTO_FREE char *path = strchr(program->valuestring, '/')
	                               ? caller_path(input.base, program->valuestring)
	                               : NULL;
	if (path)
		cJSON_SetValuestring(program, path);
	return 0;
}

static const struct key source_keys[] = {
	{"env", key_word},
	{"file", key_path},
	{"credential", key_word},
	{"command", read_host_command},
	{"user", key_word},
	{"as", key_word},
	{0},
};

const struct key apis_entry_keys[] = {
	{"host", read_host, .required = true, KEY_USES(ONCE_DONE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"kind", key_choice, .choices = "openai anthropic header", .required = true,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"key", .fields = source_keys, .required = true,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"auth_header", read_header_name, KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"base_path", key_inner_path, KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, AGENT)},
	{"requests", read_api_request, .shape = KEY_LIST,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"grant", key_choice, .shape = KEY_LIST, .choices = "hosted_tools remote_files background",
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{"store", key_flag, KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{0},
};

static const struct key price_keys[] = {
	{"input", key_number, .most = 1e9, .required = true},
	{"cached_input", key_number, .most = 1e9},
	{"cache_write", key_number, .most = 1e9},
	{"output", key_number, .most = 1e9, .required = true},
	{"max_output", key_count, .least = 1, .most = 1e9},
	{0},
};

const struct key apis_budget_keys[] = {
	{"turns", key_count, .most = 1e9, KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"tokens", key_count, .most = 1e15, KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"usd", key_number, .most = 1e9, KEY_USES(MAY_CHANGE, JOB_SETS, NO_CHECKS, NO_AGENT)},
	{"prices", .fields = price_keys, KEY_MAP,
         KEY_USES(MAY_CHANGE, BASE_ONLY, NO_CHECKS, NO_AGENT)},
	{0},
};

const struct key apis_approval_keys[] = {
	{"timeout", key_time, .most = KEY_MOST_SECONDS},
	{"total", key_time, .most = KEY_MOST_SECONDS},
	{"command", read_host_command},
	{"user", key_word},
	{0},
};

const char *apis_variable_of(const cJSON *entry)
{
	const char *kind = json_text(entry, "kind", ""), *usual = NULL;
	if (strcmp(kind, "openai") == 0)
		usual = "OPENAI_API_KEY";
	else if (strcmp(kind, "anthropic") == 0)
		usual = "ANTHROPIC_API_KEY";
	return json_text(entry, "key.as", json_text(entry, "key.env", usual));
}

#include "gate/api/request.h"

#include "base/text.h"

#include <string.h>

enum { BYTES_PER_TOKEN = 4, TOKENS_PER_IMAGE = 1600, MAX_CHOICES = 128, MIN_RESPONSES_LIMIT = 16 };

/* Each list has a space on either side of each word. */
#define LOCAL_TOOLS \
	" function custom namespace computer computer_use computer_use_preview local_shell " \
	"apply_patch "
#define HOSTED_MEMBERS \
	" web_search_options search_parameters mcp_servers container plugins data_sources prompt "
#define URL_MEMBERS " image_url file_url video_url audio_url url file_data "
#define STORED_MEMBERS " conversation prompt file_id "
#define DEFAULT_TIERS " auto default standard standard_only "
/* Members that are not searched: the caller's own data or schemas, where any name may occur. */
#define OPAQUE_MEMBERS \
	" parameters input_schema schema metadata annotations citations action actions " \
	"input_examples "

static const char *const versioned_local_tools[] = {"computer_", "bash_2", "text_editor_",
                                                    "memory_"};

/* The members that limit a call's output: the current name, and then any older one. */
static const char *const limit_members[][2] = {
	[ENDPOINT_RESPONSES] = {"max_output_tokens"},
	[ENDPOINT_CHAT] = {"max_completion_tokens", "max_tokens"},
	[ENDPOINT_MESSAGES] = {"max_tokens"},
};

struct walk {
	const struct request_context *context;
	uint64_t stored_tokens;
};

static bool is_one_of(const char *word, const char *words)
{
	AUTO_FREE char *padded = mem_format(" %.64s ", word);
	return !strchr(word, ' ') && strstr(words, padded);
}

static bool is_set(const cJSON *value)
{
	return value && !cJSON_IsNull(value) && !cJSON_IsFalse(value) &&
	       !(cJSON_IsArray(value) && !value->child);
}

static int need_grant(const struct request_context *context, const char *grant, const char *what,
                      struct error *err)
{
	AUTO_LIST struct list granted = json_strings(context->entry, "grant");
	if (list_has(&granted, grant))
		return 0;
	return error_set(err, EPERM, "%.80s needs \"%s\" in this API's \"grant\"", what, grant);
}

static int check_tools(const struct request_context *context, const cJSON *tools, struct error *err)
{
	JSON_EACH (tool, tools) {
		const char *type =
			json_text(tool, "type", is_set(json_get(tool, "type")) ? "?" : "custom");
		bool local = is_one_of(type, LOCAL_TOOLS) ||
		             (strcmp(type, "shell") == 0 &&
		              strcmp(json_text(tool, "environment.type", ""), "local") == 0);
		for (size_t i = 0; i < COUNT_OF(versioned_local_tools); i++)
			local |= text_starts_with(type, versioned_local_tools[i]);
		if (!local)
			TRY(need_grant(context, "hosted_tools", type, err));
	}
	return 0;
}

static int check_stored(struct walk *walk, const char *what, const char *id, struct error *err)
{
	const uint64_t *tokens = id ? table_find(walk->context->stored, id) : NULL;
	walk->stored_tokens += tokens ? *tokens : 0;
	if (tokens || !budget_reserves(walk->context->budget))
		return 0;
	return error_set(
		err, EPERM,
		"%s refers to stored context that this run has not metered, so its cost is unknown",
		what);
}

static int check_acknowledged(const struct request_context *context, const cJSON *checks,
                              struct error *err)
{
	bool approved = cJSON_IsArray(checks);
	JSON_EACH (check, checks)
		if (!table_find(context->approved_checks, json_text(check, "id", "")))
			approved = false;
	if (approved)
		return 0;
	return error_set(err, EPERM, "it acknowledges a safety check that no person has approved");
}

static bool is_remote(const char *name, const cJSON *value)
{
	const char *text = cJSON_GetStringValue(value);
	return text && is_one_of(name, URL_MEMBERS) && !text_starts_with(text, "data:") &&
	       (strcmp(name, "file_data") != 0 || strchr(text, ':'));
}

static int check_member(struct walk *walk, const cJSON *parent, const cJSON *member,
                        struct error *err)
{
	const char *name = member->string, *type = json_text(parent, "type", "");
	if (strcmp(name, "tools") == 0)
		return check_tools(walk->context, member, err);
	if (is_remote(name, member))
		return need_grant(walk->context, "remote_files", "a file at a URL", err);
	if (strcmp(name, "acknowledged_safety_checks") == 0)
		return check_acknowledged(walk->context, member, err);
	bool is_reference = strcmp(type, "item_reference") == 0 ||
	                    (!*type && json_length(parent) <= 2 && !json_get(parent, "code") &&
	                     !json_get(parent, "message"));
	if (strcmp(name, "previous_response_id") == 0 || (strcmp(name, "id") == 0 && is_reference))
		return check_stored(walk, name, cJSON_GetStringValue(member), err);
	return is_one_of(name, STORED_MEMBERS) ? check_stored(walk, name, NULL, err) : 0;
}

/* Some servers ignore the case of a name, so "Tools" would get past the checks on "tools". */
static int check_spelling(const char *name, struct error *err)
{
	if (!name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-")])
		return 0;
	return error_invalid(err, "the member \"%.80s\" is not in lower case", name);
}

static int check_tree(struct walk *walk, const cJSON *value, struct error *err)
{
	bool is_tool_use = text_ends_with(json_text(value, "type", ""), "tool_use");
	JSON_EACH (item, value) {
		const char *name = item->string;
		if (name && (!is_set(item) || is_one_of(name, OPAQUE_MEMBERS) ||
		             (is_tool_use && strcmp(name, "input") == 0)))
			continue;
		if (name)
			TRY(check_member(walk, value, item, err));
		if (!name || strcmp(name, "acknowledged_safety_checks") != 0)
			TRY(check_tree(walk, item, err));
	}
	return 0;
}

static int check_top_level(const struct request_context *context, const cJSON *request,
                           struct error *err)
{
	JSON_EACH (member, request) {
		TRY(check_spelling(member->string, err));
		if (is_set(member) && is_one_of(member->string, HOSTED_MEMBERS))
			TRY(need_grant(context, "hosted_tools", member->string, err));
	}
	const char *model = json_text(request, "model", "");
	if (strstr(model, "-search") || strstr(model, ":online"))
		TRY(need_grant(context, "hosted_tools", model, err));
	if (is_set(json_get(request, "stream")) && !json_flag(request, "stream"))
		return error_invalid(err, "\"stream\" must be true or false");
	return is_set(json_get(request, "background"))
	               ? need_grant(context, "background", "a background job", err)
	               : 0;
}

static int find_price(const struct request_context *context, const cJSON *request,
                      const cJSON **price, struct error *err)
{
	const char *tier = json_text(request, "service_tier", "auto"),
		   *model = json_text(request, "model", "");
	tier = is_one_of(tier, DEFAULT_TIERS) ? json_text(request, "speed", "auto") : tier;
	AUTO_FREE char *name = is_one_of(tier, DEFAULT_TIERS) ? mem_strdup(model)
	                                                      : mem_format("%s@%s", model, tier);
	*price = cJSON_GetObjectItemCaseSensitive(json_get(context->budget->ceilings, "prices"),
	                                          name);
	if (*price || !json_get(context->budget->ceilings, "usd"))
		return 0;
	return error_set(err, EPERM,
	                 "\"%.160s\" has no price in budget.prices, and the run has a usd ceiling",
	                 name);
}

/* Leaves `*count` alone if the member is absent or null. */
static int read_whole_number(const cJSON *request, const char *name, double max, uint64_t *count,
                             struct error *err)
{
	const cJSON *value = name ? json_get(request, name) : NULL;
	if (!value || cJSON_IsNull(value))
		return 0;
	double number = cJSON_IsNumber(value) ? value->valuedouble : 0;
	if (number < 1 || number > max || number != (double)(uint64_t)number)
		return error_invalid(err, "\"%s\" must be a whole number from 1 to %.0f", name,
		                     max);
	*count = (uint64_t)number;
	return 0;
}

int request_check(const struct request_context *context, const struct outline *request, size_t size,
                  struct reservation *reservation, struct error *err)
{
	struct walk walk = {context};
	TRY(check_top_level(context, request->value, err));
	TRY(check_tree(&walk, request->value, err));
	if (!context->endpoint)
		return 0;
	*reservation = (struct reservation){
		.estimated_input = (size - request->image_bytes) / BYTES_PER_TOKEN +
	                           request->images * TOKENS_PER_IMAGE + walk.stored_tokens,
		.choices = 1,
		.min_limit = context->endpoint == ENDPOINT_RESPONSES ? MIN_RESPONSES_LIMIT : 1};
	TRY(read_whole_number(request->value, "n", MAX_CHOICES, &reservation->choices, err));
	for (size_t i = COUNT_OF(*limit_members); i-- > 0;)
		TRY(read_whole_number(request->value, limit_members[context->endpoint][i], 1e9,
		                      &reservation->own_limit, err));
	return find_price(context, request->value, &reservation->price, err);
}

cJSON *request_changes(const struct request_context *context, const cJSON *request,
                       const struct reservation *reservation)
{
	cJSON *changes = cJSON_CreateObject();
	enum endpoint endpoint = context->endpoint;
	if (endpoint && endpoint != ENDPOINT_MESSAGES &&
	    cJSON_IsFalse(json_get(context->entry, "store")))
		json_set_flag(changes, "store", false);
	if (endpoint == ENDPOINT_CHAT && json_flag(request, "stream")) {
		const cJSON *own = json_get(request, "stream_options");
		cJSON *options = json_set(changes, "stream_options",
		                          cJSON_IsObject(own) ? cJSON_Duplicate(own, true)
		                                              : cJSON_CreateObject());
		json_set_flag(options, "include_usage", true);
	}
	if (!endpoint || !budget_reserves(context->budget))
		return changes;
	const char *const *names = limit_members[endpoint];
	bool uses_older = names[1] && is_set(json_get(request, names[1]));
	if (uses_older)
		json_set_count(changes, names[1], reservation->limit);
	if (!uses_older || is_set(json_get(request, names[0])))
		json_set_count(changes, names[0], reservation->limit);
	return changes;
}

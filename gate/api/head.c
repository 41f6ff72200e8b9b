#include "gate/api/head.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/rules/requests.h"

#include <string.h>

static const struct {
	const char *kind;
	const char *path;
	enum endpoint endpoint;
} model_paths[] = {
	{.kind = "openai", .path = "responses", .endpoint = ENDPOINT_RESPONSES},
	{.kind = "openai", .path = "chat/completions", .endpoint = ENDPOINT_CHAT},
	{.kind = "anthropic", .path = "messages", .endpoint = ENDPOINT_MESSAGES},
	{.kind = "anthropic", .path = "messages/count_tokens", .endpoint = ENDPOINT_UNMETERED},
};

static const char *const credential_headers[] = {"authorization", "x-api-key", "api-key",
                                                 "x-goog-api-key", "x-auth-token"};
static const char *const credential_parameters[] = {"key",    "api_key",      "api-key",
                                                    "apikey", "access_token", "subscription-key"};

bool head_is_from_page(const struct http_message *request)
{
	return http_header(request, "origin") || http_header(request, "sec-fetch-site");
}

int head_route(const cJSON *entry, const struct http_message *request, const char *target,
               enum endpoint *endpoint, struct error *err)
{
	const char *kind = json_text(entry, "kind", "");
	bool is_model = strcmp(kind, "header") != 0;
	AUTO_FREE char *path = mem_strndup(target, strcspn(target, "?"));
	AUTO_FREE char *decoded = requests_decode(path);
	AUTO_LIST struct list rules = json_strings(entry, "requests");
	if (head_is_from_page(request))
		return error_set(err, EPERM, "a page may not call this API");
	if (request->upgrades || strcmp(request->method, "TRACE") == 0 ||
	    http_overrides_request(request))
		return error_set(
			err, EPERM,
			"upgrades, TRACE and method overrides cannot be metered or checked");
	if (!requests_path_is_plain(is_model ? path : decoded) ||
	    (is_model && text_ends_with(path, "/")))
		return error_set(err, EPERM, "the path is not in its plain form");
	const char *below =
		path_within(path, json_text(entry, "base_path", is_model ? "/v1" : "/"));
	for (size_t i = 0; below && i < COUNT_OF(model_paths); i++)
		if (strcmp(kind, model_paths[i].kind) == 0 &&
		    strcasecmp(below, model_paths[i].path) == 0 &&
		    strcmp(request->method, "POST") == 0) {
			*endpoint = model_paths[i].endpoint;
			return 0;
		}
	if (rules.count ? requests_judge(&rules, request->method, path) == REQUEST_ALLOW
	                : !is_model && below)
		return 0;
	return error_set(
		err, EPERM,
		"this method and path are not allowed; the API's \"requests\" can add them");
}

/* The stand-in's offset in `value`, alone or after one word such as "Bearer"; otherwise -1. */
static int stand_in_offset(const char *value, const char *stand_in)
{
	const char *space = strchr(value, ' ');
	const char *token = space ? space + 1 : value;
	return strcmp(token, stand_in) == 0 ? (int)(token - value) : -1;
}

static bool has_api_key_in_query(const char *target)
{
	const char *query = target + strcspn(target, "?");
	for (size_t i = 0; *query && i < COUNT_OF(credential_parameters); i++) {
		AUTO_LIST struct list values = requests_form_values(query + 1, strlen(query + 1),
		                                                    credential_parameters[i]);
		if (values.count)
			return true;
	}
	return false;
}

static bool takes_api_key_in(const cJSON *entry, const char *header)
{
	const char *chosen = json_text(entry, "auth_header", NULL);
	if (chosen)
		return strcasecmp(header, chosen) == 0;
	return strcmp(header, "authorization") == 0 ||
	       (strcmp(header, "x-api-key") == 0 &&
	        strcmp(json_text(entry, "kind", ""), "anthropic") == 0);
}

int head_swap_key(const cJSON *entry, struct http_message *request, const char *target,
                  struct error *err)
{
	const char *stand_in = json_text(entry, "stand_in", ""), *auth_header = NULL;
	AUTO_FREE char *auth_value = NULL;
	bool has_other_credential = has_api_key_in_query(target);
	/* The API's own header comes first, then each well-known one. */
	for (size_t i = 0; i <= COUNT_OF(credential_headers); i++) {
		const char *name = i ? credential_headers[i - 1]
		                     : json_text(entry, "auth_header", "authorization");
		const char *value = http_header(request, name);
		int offset = value ? stand_in_offset(value, stand_in) : 0;
		has_other_credential |= offset < 0 || http_count_header(request, name) > 1;
		if (value && offset >= 0 && !auth_header && takes_api_key_in(entry, name)) {
			auth_header = name;
			auth_value =
				mem_format("%.*s%s", offset, value, json_text(entry, "secret", ""));
		}
		http_remove_header(request, name);
	}
	if (has_other_credential || !auth_header)
		return error_set(err, EACCES,
		                 "the only credential that passes is the stand-in in %s, in the "
		                 "API's own header",
		                 json_text(entry, "variable", ""));
	/* A cookie is another credential, and a compressed or partial reply is unreadable. */
	http_remove_header(request, "cookie");
	http_remove_header(request, "range");
	http_set_header(request, "Accept-Encoding", "identity");
	http_set_header(request, auth_header, auth_value);
	return 0;
}

/* The readers of the keys under "network". */
#include "base/text.h"
#include "policy/rules/address.h"
#include "policy/rules/requests.h"
#include "policy/rules/url.h"
#include "supervisor/profile/readers.h"

#include <stdlib.h>
#include <string.h>

static int read_rule(struct setting_input input, bool allows, cJSON **out, struct error *err)
{
	struct rule rule;
	if (!cJSON_IsString(input.value))
		return setting_wrong_type(input.value, "a rule such as \".example.com\"", err);
	TRY(rule_parse(input.value->valuestring, &rule, err));
	if (allows)
		TRY(rule_check_allow(&rule, err));
	AUTO_FREE char *text = rule_format(&rule);
	*out = cJSON_CreateString(text);
	return 0;
}

int read_allow_rule(struct setting_input input, cJSON **out, struct error *err)
{
	return read_rule(input, true, out, err);
}

int read_site_rule(struct setting_input input, cJSON **out, struct error *err)
{
	return read_rule(input, false, out, err);
}

int read_request_rule(struct setting_input input, cJSON **out, struct error *err)
{
	AUTO_FREE char *rule = NULL;
	if (!cJSON_IsString(input.value))
		return setting_wrong_type(input.value, "a rule such as \"allow GET /*\"", err);
	TRY(requests_parse(input.value->valuestring, &rule, err));
	*out = cJSON_CreateString(rule);
	return 0;
}

int check_pinned_name(const char *name, struct error *err)
{
	struct hostname host;
	TRY(hostname_read(name, &host, err));
	return host.is_address
	               ? error_invalid(err, "%s is an address; only a name can be pinned", name)
	               : 0;
}

int read_address(struct setting_input input, cJSON **out, struct error *err)
{
	struct address address;
	AUTO_JSON cJSON *text = NULL;
	TRY(setting_word(input, &text, err));
	if (!address_parse(cJSON_GetStringValue(text), &address))
		return error_invalid(err, "\"%.80s\" is not an IP address",
		                     cJSON_GetStringValue(text));
	*out = cJSON_CreateString(address_format(&address).text);
	return 0;
}

int read_address_range(struct setting_input input, cJSON **out, struct error *err)
{
	struct address_range range;
	AUTO_JSON cJSON *text = NULL;
	TRY(setting_word(input, &text, err));
	TRY(address_parse_range(cJSON_GetStringValue(text), &range, err));
	*out = mem_take(&text);
	return 0;
}

/* PORT, "PORT" or "HOSTPORT:PORT"; as in Docker, "127.0.0.1:" may come first. */
int read_port_shorthand(struct setting_input input, cJSON **out, struct error *err)
{
	if (!cJSON_IsString(input.value) && !cJSON_IsNumber(input.value))
		return setting_wrong_type(input.value, "a port", err);
	AUTO_FREE char *written = cJSON_IsString(input.value)
	                                  ? text_trim(input.value->valuestring)
	                                  : mem_format("%g", input.value->valuedouble);
	const char *text =
		written + (text_starts_with(written, "127.0.0.1:") ? strlen("127.0.0.1:") : 0);
	const char *colon = strchr(text, ':'), *inner = colon ? colon + 1 : text;
	if (text[strspn(text, "0123456789:")] || colon == text || !*inner || strchr(inner, ':'))
		return error_invalid(err,
		                     "\"%.80s\" is not PORT or HOSTPORT:PORT; the host's side is "
		                     "always 127.0.0.1",
		                     written);
	AUTO_JSON cJSON *ports = cJSON_CreateObject();
	json_set(ports, "host_port", cJSON_CreateNumber(strtod(text, NULL)));
	json_set(ports, "port", cJSON_CreateNumber(strtod(inner, NULL)));
	return setting_read_object(input.key->fields, ports, input.base, out, err);
}

int read_proxy_url(struct setting_input input, cJSON **out, struct error *err)
{
	struct url url;
	AUTO_JSON cJSON *written = NULL;
	TRY(setting_word(input, &written, err));
	const char *text = cJSON_GetStringValue(written);
	if (strchr(text, '@'))
		return error_invalid(err, "a password does not belong in a profile; give \"auth\" "
		                          "with \"env\" or \"file\"");
	if (!url_parse(text, &url) || url.scheme != SCHEME_HTTP || strlen(url.path) > 1)
		return error_invalid(
			err,
			"\"%.200s\" is not a proxy; write it like http://proxy.example.com:3128",
			text);
	*out = mem_take(&written);
	return 0;
}

int read_proxy_shorthand(struct setting_input input, cJSON **out, struct error *err)
{
	cJSON *url = NULL;
	TRY(read_proxy_url(input, &url, err));
	*out = cJSON_CreateObject();
	json_set(*out, "url", url);
	return 0;
}

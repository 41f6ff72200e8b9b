#include "supervisor/advice/explain_url.h"

#include "policy/rules/requests.h"
#include "policy/rules/ruleset.h"
#include "protocol/gate.h"

#include <string.h>

static const char *const outcomes[] = {"its request rules allow a GET", "a GET waits for a person",
                                       "its request rules deny a GET"};

static const cJSON *find_api(const struct profile_settings *profile, const struct rule *wanted)
{
	EACH (api, profile->apis) {
		struct rule rule;
		if (rule_parse(api->host, &rule, &(struct error){0}) == 0 &&
		    hostname_equal(&rule.host, &wanted->host) &&
		    rule_port(&rule) == rule_port(wanted) && rule.scheme == wanted->scheme)
			return api->json;
	}
	return NULL;
}

static bool is_ungranted(const struct ruleset *rules, const struct hostname *host)
{
	struct address address;
	return address_parse(host->text, &address) && !address_is_public(&address) &&
	       !ruleset_grants(rules, &address);
}

/* A URL's scheme, host and port are spelled as a rule's are. */
int explain_url(const struct profile_settings *profile, const char *url, cJSON **answer,
                struct error *err)
{
	const char *authority = strstr(url, "://") ? strstr(url, "://") + 3 : url,
		   *rest = authority + strcspn(authority, "/?#");
	AUTO_FREE char *origin = mem_strndup(url, (size_t)(rest - url));
	AUTO_FREE char *path =
		mem_format("%s%.*s", *rest == '/' ? "" : "/", (int)strcspn(rest, "#"), rest);
	AUTO(ruleset_free) struct ruleset rules = {0};
	AUTO_LIST struct list requests = {0};
	struct rule wanted;
	if (rule_parse(origin, &wanted, err) < 0 || wanted.scope != RULE_HOST)
		return error_invalid(err, "--url: \"%.200s\" is not a URL with one valid host",
		                     url);
	TRY(ruleset_load(&rules, profile->network.json, err));
	struct verdict verdict = ruleset_judge(&rules, &wanted.host, rule_port(&wanted));
	const cJSON *api = verdict.denied ? NULL : find_api(profile, &wanted),
		    *source = api ? api : verdict.source;
	bool open = api || (verdict.schemes & (wanted.scheme | SCHEME_TCP));
	enum denial_reason denial = verdict.denied                       ? DENIAL_RULE
	                            : !open                              ? DENIAL_HOST
	                            : is_ungranted(&rules, &wanted.host) ? DENIAL_PRIVATE
	                                                                 : DENIAL_NONE;
	bool ruled = !denial && !api && ruleset_requests(&rules, &wanted.host, &requests);
	enum request_action action = ruled ? requests_judge(&requests, "GET", path) : REQUEST_ALLOW;
	AUTO_FREE char *remedy =
		denial_remedy(denial, wanted.host.text, rule_port(&wanted), wanted.scheme);
	if (denial == DENIAL_HOST && (verdict.excluded || profile->network.ask_hosts)) {
		mem_release(&remedy);
		remedy = mem_strdup(verdict.excluded
		                            ? "a rule in both network.allow and network.only"
		                            : "a person's approval");
	}
	AUTO_FREE char *why =
		mem_format("%s%s", denial == DENIAL_HOST ? "no rule allows it; it needs " : "",
	                   ruled ? outcomes[action]
	                   : api ? "it is an API, for calls with the stand-in key"
	                         : remedy);
	*answer = cJSON_CreateObject();
	json_set_text(*answer, "url", url);
	json_set_flag(*answer, "allowed", !denial && action != REQUEST_DENY);
	json_set_text(*answer, "rule",
	              denial == DENIAL_HOST ? ""
	              : source              ? json_text(source, "host", source->valuestring)
	                                    : "allow_public");
	json_set_text(*answer, "why", why);
	return 0;
}

#include "policy/rules/ruleset.h"

#include <stdio.h>
#include <string.h>

static int add_rules(struct ruleset *rules, const cJSON *list, bool denies, size_t *used,
                     struct error *err)
{
	JSON_EACH (item, list) {
		struct rule rule;
		TRY(rule_parse(cJSON_IsString(item) ? item->valuestring
		                                    : json_text(item, "host", ""),
		               &rule, err));
		struct ruleset_entry **first =
			table_obtain(&rules->hosts, rule.host.text, sizeof *first);
		struct ruleset_entry *entry = &rules->entries[(*used)++];
		*entry = (struct ruleset_entry){.next = *first,
		                                .scope = rule.scope,
		                                .scheme = rule.scheme,
		                                .port = denies ? rule.port : rule_port(&rule),
		                                .denies = denies,
		                                .source = item};
		*first = entry;
	}
	return 0;
}

static int load_only(struct ruleset *rules, const cJSON *list, struct error *err)
{
	size_t used = 0;
	if (!list)
		return 0;
	rules->only = mem_alloc(sizeof *rules->only);
	rules->only->entries = mem_resize(NULL, json_length(list) + 1, sizeof *rules->entries);
	return add_rules(rules->only, list, false, &used, err);
}

int ruleset_load(struct ruleset *rules, const cJSON *network, struct error *err)
{
	const cJSON *allow = json_get(network, "allow"), *deny = json_get(network, "deny");
	const cJSON *granted = json_get(network, "private");
	size_t used = 0;
	rules->allows_public = json_flag(network, "allow_public");
	rules->entries = mem_resize(NULL, json_length(allow) + json_length(deny) + 1,
	                            sizeof *rules->entries);
	TRY(add_rules(rules, allow, false, &used, err));
	TRY(add_rules(rules, deny, true, &used, err));
	TRY(load_only(rules, json_get(network, "only"), err));
	rules->granted = mem_resize(NULL, json_length(granted) + 1, sizeof *rules->granted);
	JSON_EACH (item, granted)
		TRY(address_parse_range(item->valuestring, &rules->granted[rules->granted_count++],
		                        err));
	JSON_EACH (item, json_get(network, "resolve")) {
		struct hostname host;
		TRY(hostname_read(item->string, &host, err));
		struct address *pin = table_obtain(&rules->pins, host.text, sizeof *pin);
		if (!address_parse(item->valuestring, pin))
			return error_invalid(err, "%s is pinned to no address", host.text);
	}
	return 0;
}

static void apply_entry(struct verdict *verdict, const struct ruleset_entry *entry, uint16_t port)
{
	if (entry->denies && (!entry->port || entry->port == port)) {
		*verdict = (struct verdict){.denied = true, .source = entry->source};
	} else if (!entry->denies) {
		verdict->known = true;
		if (!port || entry->port == port) {
			verdict->schemes |= entry->scheme;
			verdict->source = verdict->source ? verdict->source : entry->source;
		}
	}
}

/* A tcp:// rule carries any scheme. */
static unsigned common_schemes(unsigned one, unsigned other)
{
	if (!one || !other)
		return 0;
	if (one & SCHEME_TCP)
		return other;
	if (other & SCHEME_TCP)
		return one;
	return one & other;
}

struct verdict ruleset_judge(const struct ruleset *rules, const struct hostname *host,
                             uint16_t port)
{
	struct verdict verdict = {0};
	bool is_name = !host->is_address;
	for (const char *name = host->text; name && !verdict.denied;) {
		struct ruleset_entry *const *first = table_find(&rules->hosts, name);
		unsigned scope = name == host->text ? RULE_HOST : RULE_SUBDOMAINS;
		for (const struct ruleset_entry *entry = first ? *first : NULL;
		     entry && !verdict.denied; entry = entry->next)
			if (entry->scope & scope)
				apply_entry(&verdict, entry, port);
		const char *dot = is_name ? strchr(name, '.') : NULL;
		name = dot ? dot + 1 : NULL;
	}
	/* --allow-public is for names: an address would get around every denial by name. */
	if (rules->allows_public && !verdict.denied && is_name && strchr(host->text, '.'))
		apply_entry(&verdict,
		            &(struct ruleset_entry){.scheme = SCHEME_TLS, .port = PORT_TLS}, port);
	if (rules->only && !verdict.denied) {
		verdict.schemes = common_schemes(verdict.schemes,
		                                 ruleset_judge(rules->only, host, port).schemes);
		verdict.excluded = !verdict.schemes;
	}
	return verdict;
}

bool ruleset_covers(const struct ruleset *rules, const struct rule *rule)
{
	/* No rule has this name, so only one for subdomains can match it. */
	struct hostname below = {0};
	snprintf(below.text, sizeof below.text, "*.%.*s", HOSTNAME_MAX_LENGTH - 2, rule->host.text);
	unsigned wanted = rule->scheme | SCHEME_TCP;
	return (!(rule->scope & RULE_HOST) ||
	        ruleset_judge(rules, &rule->host, rule_port(rule)).schemes & wanted) &&
	       (!(rule->scope & RULE_SUBDOMAINS) ||
	        ruleset_judge(rules, &below, rule_port(rule)).schemes & wanted);
}

/* Appends the request rules of a host's entries in the profile's order; the links run backwards. */
static bool gather_requests(const struct ruleset_entry *entry, unsigned scope,
                            struct list *requests)
{
	AUTO_FREE const cJSON **lists = NULL;
	size_t count = 0;
	for (; entry; entry = entry->next)
		if ((entry->scope & scope) && json_get(entry->source, "requests")) {
			lists = mem_resize(lists, count + 1, sizeof *lists);
			lists[count++] = json_get(entry->source, "requests");
		}
	for (size_t i = count; i-- > 0;)
		JSON_EACH (rule, lists[i])
			list_add(requests, rule->valuestring);
	return count;
}

bool ruleset_requests(const struct ruleset *rules, const struct hostname *host,
                      struct list *requests)
{
	bool has_rules = false;
	const char *name = host->text;
	for (unsigned scope = RULE_HOST; *name; scope = RULE_SUBDOMAINS) {
		struct ruleset_entry *const *first = table_find(&rules->hosts, name);
		has_rules |= first && gather_requests(*first, scope, requests);
		name += strcspn(name, ".");
		if (*name == '.')
			name++;
	}
	return has_rules;
}

const struct address *ruleset_pin(const struct ruleset *rules, const struct hostname *host)
{
	return table_find(&rules->pins, host->text);
}

bool ruleset_grants(const struct ruleset *rules, const struct address *address)
{
	for (size_t i = 0; i < rules->granted_count; i++)
		if (address_in_range(address, &rules->granted[i]))
			return true;
	return false;
}

void ruleset_free(struct ruleset *rules)
{
	if (rules->only)
		ruleset_free(rules->only);
	mem_release(&rules->only);
	table_free(&rules->hosts);
	table_free(&rules->pins);
	mem_release(&rules->entries);
	mem_release(&rules->granted);
}

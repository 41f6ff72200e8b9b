#include "supervisor/plan/egress.h"

#include "netns/layout.h"
#include "policy/rules/address.h"
#include "policy/rules/rule.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RULES = 100000, MAX_PUBLISHED = 64, MAX_INSPECTED = 64 };

static int open_port(struct openings *openings, uint16_t port, struct error *err)
{
	for (size_t i = 0; i < openings->port_count; i++)
		if (openings->ports[i] == port)
			return 0;
	if (openings->port_count == LISTENERS_MAX_PORTS)
		return error_invalid(err, "the rules name too many ports: the limit is %d",
		                     LISTENERS_MAX_PORTS);
	openings->ports[openings->port_count++] = port;
	return 0;
}

static int open_for_rule(struct openings *openings, const char *text, struct error *err)
{
	struct rule rule;
	struct address address;
	TRY(rule_parse(text, &rule, err));
	if (address_parse(rule.host.text, &address) && address.family == AF_INET) {
		if (openings->address_count == LISTENERS_MAX_ADDRESSES)
			return error_invalid(err, "too many rules name an address: the limit is %d",
			                     LISTENERS_MAX_ADDRESSES);
		openings->addresses[openings->address_count++] = address_number(&address);
	}
	return open_port(openings, rule_port(&rule), err);
}

char *egress_task_text(const struct profile_settings *settings)
{
	static const char *const naming[] = {"command", "env", "agent", NULL};
	AUTO_JSON cJSON *parts = json_pick(settings->json, naming);
	return json_format(parts, false);
}

/* A client can dial only a port that has a listener. The explicit proxy takes any. */
static int open_for_unlisted(struct openings *openings, const struct profile_settings *settings,
                             struct error *err)
{
	static const uint16_t defaults[] = {PORT_TLS, PORT_HTTP, 3000, 8000, 8080, 8443};
	for (size_t i = 0; i < COUNT_OF(defaults); i++)
		TRY(open_port(openings, defaults[i], err));
	AUTO_FREE char *text = egress_task_text(settings);
	for (const char *at = text; (at = strchr(at + 1, ':'));) {
		unsigned long port = isalpha((unsigned char)at[-1]) && isdigit((unsigned char)at[1])
		                             ? strtoul(at + 1, NULL, 10)
		                             : 0;
		if (port && port <= UINT16_MAX && openings->port_count < LISTENERS_MAX_PORTS)
			TRY(open_port(openings, (uint16_t)port, err));
	}
	return 0;
}

static int plan_openings(struct openings *openings, const struct profile_settings *settings,
                         struct error *err)
{
	const struct network_settings *network = &settings->network;
	if (network->allow.count + json_length(network->deny) + json_length(network->only) >
	    MAX_RULES)
		return error_invalid(err, "there are too many rules: the limit is %d", MAX_RULES);
	EACH (site, network->allow)
		TRY(open_for_rule(openings, site->host, err));
	EACH (api, settings->apis)
		TRY(open_for_rule(openings, api->host, err));
	return network->allow_public ? open_port(openings, PORT_TLS, err) : 0;
}

static int inspect(struct egress *egress, const char *text, bool is_api, struct error *err)
{
	cJSON *inspected = json_get(egress->settings, "inspected");
	struct rule rule;
	TRY(rule_parse(text, &rule, err));
	if (rule.host.is_address)
		return error_invalid(err,
		                     "request rules need a host name, not %s; network.resolve "
		                     "gives an address one",
		                     rule.host.text);
	egress->verifies |= rule.scheme == SCHEME_TLS;
	const char *domain = hostname_registrable(&rule.host);
	AUTO_LIST struct list known = json_strings(inspected, "domains");
	if (known.count == MAX_INSPECTED)
		return error_invalid(err,
		                     "too many domains have request rules or APIs: the limit is %d",
		                     MAX_INSPECTED);
	if (!list_has(&known, domain))
		cJSON_AddItemToArray(json_get(inspected, "domains"), cJSON_CreateString(domain));
	cJSON_AddItemToArray(json_get(inspected, "ports"), cJSON_CreateNumber(rule_port(&rule)));
	cJSON *cause = cJSON_CreateObject();
	json_set_text(cause, "rule", text);
	json_set_text(cause, "host", rule.host.text);
	json_set_text(cause, "domain", domain);
	json_set_flag(cause, "is_api", is_api);
	cJSON_AddItemToArray(json_get(inspected, "causes"), cause);
	return 0;
}

/* An API's host needs no allow rule of its own. */
static int plan_inspection(struct egress *egress, const struct profile_settings *profile,
                           const cJSON *apis, struct error *err)
{
	cJSON *settings = egress->settings, *allow = json_get(settings, "network.allow"),
	      *only = json_get(settings, "network.only");
	cJSON *inspected = json_set(
		settings, "inspected",
		cJSON_Parse("{\"domains\":[],\"ports\":[80,443],\"api_hosts\":[],\"causes\":[]}"));
	EACH (site, profile->network.allow)
		if (site->requests)
			TRY(inspect(egress, site->host, false, err));
	JSON_EACH (entry, apis) {
		TRY(inspect(egress, json_text(entry, "host", ""), true, err));
		cJSON_AddItemToArray(allow, cJSON_Duplicate(json_get(entry, "host"), false));
		if (only)
			cJSON_AddItemToArray(only, cJSON_Duplicate(json_get(entry, "host"), false));
		cJSON_AddItemToArray(json_get(inspected, "api_hosts"),
		                     cJSON_Duplicate(json_get(entry, "name"), false));
	}
	json_set(settings, "apis", cJSON_Duplicate(apis, true));
	json_set(settings, "budget", cJSON_Duplicate(profile->budget.json, true));
	egress->inspects = json_first(json_get(inspected, "domains"));
	return 0;
}

static void extend_file(struct root *root, const char *path, const char *more)
{
	const struct root_step *step = root_find(root, path);
	if (step->kind != ROOT_FILE)
		return;
	AUTO_FREE char *text = mem_format("%s%s", step->text, more);
	root_add(root, ROOT_FILE, path, text);
}

int egress_plan_gate(struct egress *egress, const struct profile_settings *settings,
                     const cJSON *apis, struct error *err)
{
	const struct network_settings *network = &settings->network;
	egress->settings = cJSON_CreateObject();
	json_set(egress->settings, "network", cJSON_Duplicate(network->json, true));
	json_set_count(egress->settings, "transfer", settings->limits.transfer);
	/* Every key of the network but "publish" gives the run a gate. */
	egress->gated = json_length(network->json) > (network->publish.json ? 1 : 0);
	return egress->gated ? plan_inspection(egress, settings, apis, err) : 0;
}

int egress_plan(struct egress *egress, const struct profile_settings *settings, const cJSON *apis,
                bool learns, struct sandbox_spec *sandbox, struct error *err)
{
	const struct network_settings *network = &settings->network;
	if (network->publish.count > MAX_PUBLISHED)
		return error_invalid(err, "too many ports are published: the limit is %d",
		                     MAX_PUBLISHED);
	TRY(egress_plan_gate(egress, settings, apis, err));
	if (!egress->gated)
		return 0;
	sandbox->network = NETWORK_GATED;
	TRY(plan_openings(&sandbox->openings, settings, err));
	json_set_flag(egress->settings, "learns", learns);
	json_set_flag(egress->settings, "has_browser", settings->browser.on);
	if (learns || network->ask_hosts)
		TRY(open_for_unlisted(&sandbox->openings, settings, err));
	extend_file(&sandbox->root, "/etc/hosts", LAYOUT_GATE_TEXT " " LAYOUT_PROXY_NAME "\n");
	extend_file(&sandbox->root, "/etc/resolv.conf", "nameserver " LAYOUT_GATE_TEXT "\n");
	return 0;
}

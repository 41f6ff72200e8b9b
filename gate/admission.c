#include "gate/admission.h"

#include "gate/unlisted.h"

enum denial_reason admission_judge(const struct gate *gate, const struct target *target,
                                   unsigned *schemes)
{
	struct verdict verdict = ruleset_judge(&gate->rules, &target->host, target->port);
	*schemes &= verdict.schemes;
	if (*schemes)
		return DENIAL_NONE;
	return verdict.denied ? DENIAL_RULE : verdict.known ? DENIAL_PORT : DENIAL_HOST;
}

enum denial_reason admission_decide(struct connection *connection, unsigned *schemes)
{
	unsigned wanted = *schemes;
	enum denial_reason denial = admission_judge(connection->gate, &connection->target, schemes);
	if (!denial || !unlisted_admit(connection))
		return denial;
	*schemes = wanted & (SCHEME_TLS | SCHEME_HTTP);
	return DENIAL_NONE;
}

/* A sibling is a host in the same domain as an API or a host with request rules. The two may share
 * a server, so a request to the sibling could name the other in its Host header. A database on
 * another port of the sibling takes no such request, and is not inspected. */
bool admission_inspects(const struct gate *gate, const struct target *target, unsigned schemes)
{
	bool sibling = false, on_web_port = false;
	JSON_EACH (domain, json_get(gate->settings, "inspected.domains"))
		sibling |= hostname_is_within(target->host.text, domain->valuestring);
	JSON_EACH (port, json_get(gate->settings, "inspected.ports"))
		on_web_port |= port->valueint == target->port;
	AUTO_LIST struct list rules = {0};
	return sibling && (!(schemes & SCHEME_TCP) || on_web_port ||
	                   apis_has_host(&gate->apis, target->host.text) ||
	                   ruleset_requests(&gate->rules, &target->host, &rules));
}

#include "netns/gate/contract.h"

#include "netns/gate/rules/rule.h"

#include <string.h>

static const struct {
	const char *name;
	const char *remedy;
} obstacles[OBSTACLES] = {
	[OBSTACLE_NONE] = {"", ""},
	[OBSTACLE_HOST] = {"not_allowed", "no rule allows it"},
	[OBSTACLE_PORT] = {"port_not_allowed", "no rule allows it"},
	[OBSTACLE_DENIED] = {"denied", "a --deny rule covers it"},
	[OBSTACLE_PRIVATE] = {"private_address",
                              "a private address; see --allow-private and --resolve"},
	[OBSTACLE_MISMATCH] = {"name_mismatch", "the SNI or Host named another site"},
	[OBSTACLE_MALFORMED] = {"malformed", "a malformed query, handshake or request"},
	[OBSTACLE_LIMIT] = {"limit", "a network limit was reached"},
	[OBSTACLE_REQUEST] = {"request_rule", "its request rules do not allow a request"},
	[OBSTACLE_UNAPPROVED] = {"not_approved", "a request was not approved"},
	[OBSTACLE_UNTRUSTED] = {"handshake", "the client did not accept the run's certificate"},
	[OBSTACLE_CERTIFICATE] = {"bad_certificate",
                                  "its certificate is not trusted; see network.ca_file"},
	[OBSTACLE_UNRESOLVED] = {"not_resolved", "the name does not resolve; --resolve can pin it"},
	[OBSTACLE_UNCONNECTED] = {"no_connection", "it does not answer"},
	[OBSTACLE_UPSTREAM_PROXY] = {"upstream_proxy", "the upstream proxy failed or refused"},
};

const char *obstacle_name(enum obstacle obstacle)
{
	return obstacles[obstacle].name;
}

bool obstacle_is_block(enum obstacle obstacle)
{
	return obstacle != OBSTACLE_NONE && obstacle < OBSTACLE_UNRESOLVED;
}

/* A refused first packet does not say what it would have carried. */
static enum scheme usual_scheme(uint16_t port)
{
	if (!port || port % 1000 == PORT_TLS)
		return SCHEME_TLS;
	return port == PORT_HTTP || port == 8000 || port == 8080 ? SCHEME_HTTP : SCHEME_TCP;
}

char *obstacle_remedy(enum obstacle obstacle, const char *host, uint16_t port, unsigned scheme)
{
	struct rule rule = {.reach = RULE_HOST, .scheme = scheme ? scheme : usual_scheme(port)};
	if ((obstacle != OBSTACLE_HOST && obstacle != OBSTACLE_PORT) ||
	    !host_parse(host, strlen(host), &rule.host))
		return mem_strdup(obstacles[obstacle].remedy);
	rule.port = rule.scheme == SCHEME_TLS && port == PORT_TLS ? 0 : port;
	AUTO_FREE char *text = rule_format(&rule);
	return mem_format("--allow %s", text);
}

/* Chromium asks for these whatever the page and the flags. */
static const char *const background_hosts[] = {
	"accounts.google.com",
	"android.clients.google.com",
	"clients2.google.com",
	"clientservices.googleapis.com",
	"content-autofill.googleapis.com",
	"edgedl.me.gvt1.com",
	"google.com",
	"mtalk.google.com",
	"optimizationguide-pa.googleapis.com",
	"redirector.gvt1.com",
	"safebrowsing.googleapis.com",
	"safebrowsingohttpgateway.googleapis.com",
	"update.googleapis.com",
	"www.google.com",
	"www.gstatic.com",
};

bool gate_is_background_host(const char *host)
{
	for (size_t i = 0; i < COUNT_OF(background_hosts); i++)
		if (strcmp(host, background_hosts[i]) == 0)
			return true;
	return false;
}

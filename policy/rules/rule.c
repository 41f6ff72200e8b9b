#include "policy/rules/rule.h"

#include "base/text.h"
#include "policy/rules/address.h"

#include <stdlib.h>
#include <string.h>

#define SPELLINGS \
	"write example.com, .example.com, *.example.com, example.com:8443, http://example.com or " \
	"tcp://db.example.com:5432"

static const struct {
	const char *prefix;
	enum scheme scheme;
	uint16_t port;
} schemes[] = {
	{.prefix = "https://", .scheme = SCHEME_TLS, .port = PORT_TLS},
	{.prefix = "http://", .scheme = SCHEME_HTTP, .port = PORT_HTTP},
	{.prefix = "tcp://", .scheme = SCHEME_TCP},
	{.prefix = "wss://", .scheme = SCHEME_TLS, .port = PORT_TLS},
	{.prefix = "ws://", .scheme = SCHEME_HTTP, .port = PORT_HTTP},
};

/* Each take_ function reads one part of a rule, and returns the rest, or NULL if invalid. */
static char *take_scheme(char *text, struct rule *rule)
{
	for (size_t i = 0; i < COUNT_OF(schemes); i++)
		if (strncasecmp(text, schemes[i].prefix, strlen(schemes[i].prefix)) == 0) {
			rule->scheme = schemes[i].scheme;
			rule->port = schemes[i].port;
			return text + strlen(schemes[i].prefix);
		}
	return strstr(text, "://") ? NULL : text;
}

static char *take_scope(char *text, struct rule *rule)
{
	if (text_starts_with(text, "*.")) {
		rule->scope = RULE_SUBDOMAINS;
		return text + 2;
	}
	if (text[0] == '.') {
		rule->scope = RULE_HOST | RULE_SUBDOMAINS;
		return text + 1;
	}
	rule->scope = RULE_HOST;
	return text;
}

static char *take_port(char *text, struct rule *rule)
{
	char *colon = strrchr(text, ':'), *end;
	if (!colon || strchr(colon, ']'))
		return text;
	unsigned long port = strtoul(colon + 1, &end, 10);
	if (*end || !strchr("123456789", colon[1]) || !port || port > UINT16_MAX)
		return NULL;
	*colon = '\0';
	rule->port = (uint16_t)port;
	return text;
}

static int parse(char *text, struct rule *rule, struct error *err)
{
	struct address address;
	*rule = (struct rule){.scheme = SCHEME_TLS};
	text = take_scheme(text, rule);
	if (!text)
		return error_invalid(err, "the scheme must be https, http or tcp");
	char *rest = text + strcspn(text, "/?#");
	if (*rest && strcmp(rest, "/") != 0)
		return error_invalid(err, "a rule covers a whole host, and has no path; write %.*s",
		                     (int)(rest - text), text);
	*rest = '\0';
	text = take_scope(text, rule);
	if (strchr(text, '*'))
		return error_invalid(err,
		                     "* may stand only as in *.example.com; --allow-public opens "
		                     "every public host");
	if (strchr(text, ':') && text[0] != '[' && address_parse(text, &address))
		return error_invalid(err, "an IPv6 address needs brackets; write [%s]", text);
	if (!take_port(text, rule))
		return error_invalid(err,
		                     "the port must be from 1 to 65535, as in example.com:8443");
	if (rule->scheme == SCHEME_TCP && !rule->port)
		return error_invalid(err, "it needs a port, as in tcp://db.example.com:5432");
	if (strchr(text, ':') && text[0] != '[')
		return error_invalid(err, SPELLINGS);
	if (hostname_read(text, &rule->host, err) < 0)
		return error_remedy(err, SPELLINGS);
	if (rule->host.is_address && rule->scope != RULE_HOST)
		return error_invalid(err, "an address has no subdomains; write %s",
		                     rule->host.text);
	return 0;
}

int rule_parse(const char *text, struct rule *rule, struct error *err)
{
	AUTO_FREE char *copy = text_trim(text);
	return parse(copy, rule, err) < 0 ? error_context(err, "the rule \"%.300s\"", text) : 0;
}

int rule_check_allow(const struct rule *rule, struct error *err)
{
	bool is_suffix = false;
	if (rule->scope & RULE_SUBDOMAINS)
		TRY(hostname_is_public_suffix(&rule->host, &is_suffix, err));
	if (!is_suffix)
		return 0;
	return error_invalid(
		err,
		"%s is a public suffix, under which anybody can have a site; name one, "
		"as in .example.%s, or use --allow-public",
		rule->host.text, rule->host.text);
}

char *rule_format(const struct rule *rule)
{
	const char *scope = ".";
	if (rule->scope == RULE_HOST)
		scope = "";
	else if (rule->scope == RULE_SUBDOMAINS)
		scope = "*.";
	if (!rule->port)
		return mem_format("%s%s", scope, rule->host.text);
	size_t i = 0;
	while (schemes[i].scheme != rule->scheme)
		i++;
	if (rule->port == schemes[i].port)
		return mem_format("%s%s%s", schemes[i].prefix, scope, rule->host.text);
	return mem_format("%s%s%s:%u", rule->scheme == SCHEME_TLS ? "" : schemes[i].prefix, scope,
	                  rule->host.text, rule->port);
}

uint16_t rule_port(const struct rule *rule)
{
	return rule->port ? rule->port : PORT_TLS;
}

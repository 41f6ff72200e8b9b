/* One rule of an allow or deny list. docs/network.md has the spellings. */
#pragma once

#include "policy/rules/hostname.h"

/* What a connection may carry. The values are bits, since several rules may cover one port. */
enum scheme { SCHEME_TLS = 1, SCHEME_HTTP = 2, SCHEME_TCP = 4, SCHEME_ANY = 7 };

enum rule_scope { RULE_HOST = 1, RULE_SUBDOMAINS = 2 };

enum { PORT_HTTP = 80, PORT_TLS = 443 };

struct rule {
	struct hostname host;
	unsigned scope;
	enum scheme scheme;
	/* 0 if the rule names neither scheme nor port: an allow then means 443, and a deny all. */
	uint16_t port;
};

int rule_parse(const char *text, struct rule *rule, struct error *err);

/* Refuses a rule that would open a whole public suffix. */
int rule_check_allow(const struct rule *rule, struct error *err);

/* The shortest spelling that parses to the same rule. */
char *rule_format(const struct rule *rule);

/* The port that an allow rule opens. */
uint16_t rule_port(const struct rule *rule);

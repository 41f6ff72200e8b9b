/* Decides where a run may connect. Each allow or deny rule (rule.h) names a host (hostname.h), a
 * scheme and a port. A ruleset indexes the rules by host, and judges a target by looking up its
 * name and each parent domain; a deny rule always wins. The address that a name resolves to must
 * also be public (address.h), and a site may have rules on its HTTP requests (requests.h). Nothing
 * here does any I/O. */
#pragma once

#include "base/json.h"
#include "base/table.h"
#include "policy/rules/address.h"
#include "policy/rules/rule.h"

struct ruleset_entry {
	struct ruleset_entry *next;
	unsigned scope;
	enum scheme scheme;
	uint16_t port;
	bool denies;
	/* The rule as the profile has it. */
	const cJSON *source;
};

struct ruleset {
	/* From a host to its first entry. */
	struct table hosts;
	struct ruleset_entry *entries;
	bool allows_public;
	/* network.only: a second allowlist that a host must pass as well, or NULL. */
	struct ruleset *only;
	/* The ranges of --allow-private. */
	struct address_range *granted;
	size_t granted_count;
	/* From a name to the struct address that --resolve pins it to. */
	struct table pins;
};

struct verdict {
	/* The enum scheme bits that are allowed; none if the host is blocked. */
	unsigned schemes;
	bool denied;
	/* Some other port or scheme of the host is allowed. */
	bool known;
	/* network.only leaves the host out. */
	bool excluded;
	/* The rule that decided, or NULL. */
	const cJSON *source;
};

/* `network` is the profile's canonical "network" object, and must outlive the set. */
int ruleset_load(struct ruleset *rules, const cJSON *network, struct error *err);

/* With port 0, judges whether the host is allowed on any port. */
struct verdict ruleset_judge(const struct ruleset *rules, const struct hostname *host,
                             uint16_t port);

/* Whether all that `rule` would allow is allowed already, denials beneath it aside. */
bool ruleset_covers(const struct ruleset *rules, const struct rule *rule);

/* Whether request rules govern the host. Appends them, those of the narrowest host rule first. */
bool ruleset_requests(const struct ruleset *rules, const struct hostname *host,
                      struct list *requests);

const struct address *ruleset_pin(const struct ruleset *rules, const struct hostname *host);

/* Whether --allow-private covers the address. */
bool ruleset_grants(const struct ruleset *rules, const struct address *address);

void ruleset_free(struct ruleset *rules);

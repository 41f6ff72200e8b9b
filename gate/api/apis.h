/* Serves calls to the hosts in the profile's "apis". The payload never has an API key, only a
 * random stand-in. For each call the gate checks the path and swaps the stand-in for the API key
 * (head.h), checks the JSON body (request.h), and reserves the call's worst-case cost (budget.h).
 * It then forwards the call, reads the token usage from the reply (usage.h), removes the API key
 * from the reply, and charges the budget. docs/apis.md has the user's view. */
#pragma once

#include "base/table.h"
#include "gate/api/budget.h"
#include "policy/redact/redact.h"

struct call;
struct exchange;

struct apis {
	/* The "apis" list of the settings. */
	const cJSON *entries;
	struct budget budget;
	/* Removes the real API keys from replies, and nothing else. */
	struct redactor scrubber;
	/* From the id of a metered response or item to its uint64_t tokens. */
	struct table stored;
	/* The ids of the safety checks that a person has approved. */
	struct table approved_checks;
	/* The calls that have not ended, oldest last. */
	struct call *calls;
	/* How many calls were no turn: refused, never sent, or unmetered. */
	uint64_t other_calls;
	/* A call has been refused for a ceiling. */
	bool spent;
	/* A person has taken over, and calls wait. */
	bool held;
};

int apis_open(struct apis *apis, const cJSON *settings, struct error *err);

bool apis_has_host(const struct apis *apis, const char *host);

/* Serves one request. False if the connection is over. */
bool apis_serve(struct exchange *exchange);

void apis_hold(struct apis *apis, bool held);

/* Charges the calls that are still in flight, as the gate exits. */
void apis_close(struct apis *apis);

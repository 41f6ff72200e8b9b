/* Calls to the hosts in the profile's "apis". */
#pragma once

#include "base/table.h"
#include "gate/api/budget.h"
#include "policy/redact/redact.h"

struct call;
struct exchange;

struct apis {
	/* The settings' list. */
	const cJSON *entries;
	struct budget budget;
	/* Removes the real keys, and nothing else. */
	struct redactor scrubber;
	struct table stored;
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

/* Charges the calls in flight as cut. */
void apis_close(struct apis *apis);

/* Serves calls to the hosts in the profile's "apis". The payload never has an API key, only a
 * random stand-in. For each call the gate
 *
 *   finds its route (head.h), and takes the stand-in out (credentials.h);
 *   checks its JSON body (request.h), and estimates its worst case (estimate.h);
 *   waits until the budget admits that (budget.h), and the API key is fresh (keys.h);
 *   forwards it with the key, and passes the reply back without the key (reply.c);
 *   and charges what the reply has reported (usage.h, prices.h, charge.h, settle.c).
 *
 * All that differs between providers is behind provider.h. docs/apis.md and docs/budget.md have the
 * user's view. */
#pragma once

#include "base/table.h"
#include "gate/api/budget.h"
#include "gate/api/keys.h"
#include "policy/redact/redact.h"

struct call;
struct exchange;

struct api {
	/* Its entry in the "apis" of the settings. */
	const cJSON *entry;
	struct api_key key;
};

struct apis {
	struct api *items;
	size_t count;
	struct budget budget;
	/* Removes the real API keys from replies, and nothing else. */
	struct redactor scrubber;
	/* The gate's redactor for what it reports, and the settings that it starts from. */
	struct redactor *redactor;
	const cJSON *redaction;
	/* As in struct request. */
	struct table stored, approved;
	/* The calls that have not ended, oldest last. */
	struct call *calls;
	/* How many calls were neither a turn nor charged. */
	uint64_t other_calls;
	/* Once a call has been refused for a ceiling: why. */
	char *spent;
	/* A person has taken over, and calls wait. */
	bool held;
};

/* Also loads `redactor`, which must learn of each new key. A closed gate calls it again as it
 * opens. */
int apis_open(struct apis *apis, const cJSON *settings, struct redactor *redactor,
              struct error *err);

bool apis_has_host(const struct apis *apis, const char *host);

/* Loads both redactors again, with the keys as they are now. */
int apis_hide_keys(struct apis *apis, struct error *err);

/* Serves one request. False if the connection is over. */
bool apis_serve(struct exchange *exchange);

void apis_hold(struct apis *apis, bool held);

/* Takes a GATE_KEY, and closes `printed`. */
void apis_take_key(struct apis *apis, uint64_t place, int printed);

/* Charges the calls that are still in flight, as the gate exits. */
void apis_close(struct apis *apis);

/* The run's ceilings on turns, tokens and cost. A call reserves its worst case before it is sent,
 * and settles for its real usage afterwards. Nothing here does any I/O. */
#pragma once

#include "gate/api/usage.h"

struct amount {
	uint64_t tokens;
	double usd;
};

struct budget {
	/* The profile's "budget". */
	const cJSON *ceilings;
	uint64_t turns, input_tokens, output_tokens;
	double usd;
	/* What the calls in flight have reserved. */
	struct amount reserved;
	unsigned in_flight;
};

struct reservation {
	/* The model's entry in the profile's prices, or NULL. */
	const cJSON *price;
	uint64_t estimated_input, choices;
	/* Output tokens for each choice: the request's limit, or 0; and the API's minimum. */
	uint64_t own_limit, min_limit;
	/* The limit on output tokens for each choice, as budget_admit has set it. */
	uint64_t limit;
};

enum admission { BUDGET_ADMITTED, BUDGET_WAIT, BUDGET_NO_TURNS, BUDGET_NO_TOKENS, BUDGET_NO_USD };

/* Whether there is a ceiling on tokens or cost. */
bool budget_reserves(const struct budget *budget);

/* Takes a turn and reserves for the call. After BUDGET_WAIT, retry once a call has settled. */
enum admission budget_admit(struct budget *budget, struct reservation *reservation);

/* What a call is charged when its reply does not say. */
struct usage budget_reserved_usage(const struct reservation *reservation);

/* Releases an admitted call's reservation, and charges `usage`. */
void budget_settle(struct budget *budget, const struct reservation *reservation,
                   const struct usage *usage);

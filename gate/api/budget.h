/* The run's ceilings on turns, tokens and cost. This is arithmetic alone. */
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
	struct amount reserved;
	unsigned in_flight;
};

struct reservation {
	const cJSON *price;
	uint64_t estimated_input, choices;
	/* The request's own limit on each choice, or 0; and the lowest that the API takes. */
	uint64_t own_limit, min_limit;
	/* Set on admission. */
	uint64_t limit;
};

enum admission { BUDGET_ADMITTED, BUDGET_WAIT, BUDGET_NO_TURNS, BUDGET_NO_TOKENS, BUDGET_NO_USD };

/* Whether there is a ceiling on tokens or cost. */
bool budget_reserves(const struct budget *budget);

enum admission budget_admit(struct budget *budget, struct reservation *reservation);

/* What a call is charged when its reply does not say. */
struct usage budget_reserved_usage(const struct reservation *reservation);

void budget_settle(struct budget *budget, const struct reservation *reservation,
                   const struct usage *usage);

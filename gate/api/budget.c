#include "gate/api/budget.h"

enum { DEFAULT_MAX_OUTPUT = 16384 };

/* Absorbs rounding: far below a token's price, and far above the error of a sum of doubles. */
#define SLACK_USD 1e-12

bool budget_reserves(const struct budget *budget)
{
	return json_get(budget->ceilings, "tokens") || json_get(budget->ceilings, "usd");
}

struct usage budget_reserved_usage(const struct reservation *reservation)
{
	return (struct usage){.input = reservation->estimated_input,
	                      .output = reservation->limit * reservation->choices};
}

static struct amount amount_of(const struct reservation *reservation)
{
	struct usage usage = budget_reserved_usage(reservation);
	return (struct amount){usage.input + usage.output, usage_usd(&usage, reservation->price)};
}

/* Lowers the output limit to the tokens that `left` buys after `input`. False if too few. */
static bool lower_limit(struct reservation *reservation, double left, double input,
                        double per_token)
{
	double room = per_token > 0 ? (left - input) / per_token / (double)reservation->choices
	                            : (double)reservation->limit;
	if (left < input ||
	    (room < (double)reservation->limit && room < (double)reservation->min_limit))
		return false;
	reservation->limit =
		room < (double)reservation->limit ? (uint64_t)room : reservation->limit;
	return true;
}

enum admission budget_admit(struct budget *budget, struct reservation *reservation)
{
	const cJSON *ceilings = budget->ceilings, *price = reservation->price;
	bool caps_tokens = json_get(ceilings, "tokens"), caps_usd = json_get(ceilings, "usd");
	double tokens_left = json_number(ceilings, "tokens") -
	                     (double)(budget->input_tokens + budget->output_tokens);
	double usd_left = json_number(ceilings, "usd") - budget->usd + SLACK_USD;
	uint64_t max = json_get(price, "max_output") ? json_count(price, "max_output")
	                                             : DEFAULT_MAX_OUTPUT;
	bool keeps_own_limit = reservation->own_limit &&
	                       (reservation->own_limit < max || !budget_reserves(budget));
	reservation->limit = keeps_own_limit ? reservation->own_limit : max;
	if (budget->turns >= json_count(ceilings, "turns"))
		return BUDGET_NO_TURNS;
	if (caps_tokens &&
	    !lower_limit(reservation, tokens_left, (double)reservation->estimated_input, 1))
		return BUDGET_NO_TOKENS;
	if (caps_usd &&
	    !lower_limit(reservation, usd_left,
	                 usage_usd(&(struct usage){.input = reservation->estimated_input}, price),
	                 usage_usd(&(struct usage){.output = 1}, price)))
		return BUDGET_NO_USD;
	struct amount wanted = amount_of(reservation);
	if (budget->in_flight &&
	    ((caps_tokens && (double)(budget->reserved.tokens + wanted.tokens) > tokens_left) ||
	     (caps_usd && budget->reserved.usd + wanted.usd > usd_left)))
		return BUDGET_WAIT;
	budget->reserved.tokens += wanted.tokens;
	budget->reserved.usd += wanted.usd;
	budget->in_flight++;
	budget->turns++;
	return BUDGET_ADMITTED;
}

void budget_settle(struct budget *budget, const struct reservation *reservation,
                   const struct usage *usage)
{
	struct amount held = amount_of(reservation);
	budget->in_flight--;
	budget->reserved.tokens -= held.tokens;
	budget->reserved.usd -= held.usd;
	if (!budget->in_flight)
		budget->reserved.usd = 0; /* Drops any rounding error. */
	budget->input_tokens += usage_input(usage);
	budget->output_tokens += usage->output;
	budget->usd += usage_usd(usage, reservation->price);
}

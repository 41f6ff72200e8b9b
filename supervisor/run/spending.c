#include "supervisor/run/spending.h"

#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

/* For the payload to read the last replies and the refusal. */
enum { LAST_WORDS_MS = 1000 };

static bool take_call(struct run *run, const struct message *message)
{
	static const char *const summed[] = {"input_tokens", "output_tokens", "usd"};
	cJSON *fields = NULL, *totals = json_get(run->result, "api");
	if (json_parse(message->text, &fields, &(struct error){0}) < 0)
		return false;
	json_set_count(totals, "turns", json_count(totals, "turns") + (message->number[0] != 0));
	/* Rounding keeps the last digits of a sum of doubles out of the result. */
	for (size_t i = 0; i < COUNT_OF(summed); i++) {
		double sum = json_number(totals, summed[i]) + json_number(fields, summed[i]);
		json_set(totals, summed[i],
		         cJSON_CreateNumber(sum >= 0 && sum < 1e6
		                                    ? (double)(uint64_t)(sum * 1e12 + 0.5) / 1e12
		                                    : sum));
	}
	loop_record(run, "api_call", fields);
	return true;
}

static void stop(struct run *run)
{
	loop_stop(run, SIGTERM, REASON_BUDGET, EXIT_BUDGET, "the budget is spent");
}

bool spending_take(struct run *run, const struct message *message)
{
	if (message->type == MESSAGE_CALL)
		return take_call(run, message);
	const cJSON *ceiling = json_get(json_get(run->request->profile, "budget"), message->text);
	if (cJSON_IsNumber(ceiling)) {
		AUTO_FREE char *detail = mem_format("a call would pass budget.%s, which is %g",
		                                    message->text, cJSON_GetNumberValue(ceiling));
		loop_decide(run, REASON_BUDGET, EXIT_BUDGET, detail);
	}
	if (message->number[0] && !run->network.last_words)
		watch_arm(run->network.last_words = watch_timer(run, stop), LAST_WORDS_MS);
	return true;
}

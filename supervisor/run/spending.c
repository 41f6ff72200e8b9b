#include "supervisor/run/spending.h"

#include <string.h>

/* For the payload to read the last replies and the refusal. */
enum { LAST_REPLIES_MS = 1000 };

struct spending {
	const struct run_context *context;
	struct timer *timer;
};

static void stop(void *owner)
{
	const struct spending *spending = owner;
	sink_stop(spending->context->sink, REASON_BUDGET, "the budget is spent");
}

struct spending *spending_new(const struct run_context *context)
{
	struct spending *spending = mem_alloc(sizeof *spending);
	*spending = (struct spending){context, timer_new(context->loop, stop, spending)};
	return spending;
}

bool spending_take_call(struct spending *spending, const struct message *message)
{
	struct error err;
	struct sink *sink = spending->context->sink;
	AUTO_JSON cJSON *fields = NULL;
	bool is_turn = message->number[0];
	if (json_parse(message->text, &fields, &err) < 0 || !cJSON_IsObject(fields))
		return false;
	json_set_flag(fields, "turn", is_turn);
	result_add_call(sink_result(sink), fields, is_turn);
	sink_event(sink, "api_call", mem_take(&fields));
	/* After a crash the events give the totals, so a turn that has no event is stored at once.
	 */
	if (is_turn && json_get(sink_dropped(sink), "api_call") && sink_save(sink, &err) < 0)
		sink_fail(sink, err.text);
	return true;
}

static struct optional_number ceiling_named(const struct budget_settings *budget, const char *name)
{
	if (strcmp(name, "turns") == 0)
		return budget->turns;
	if (strcmp(name, "tokens") == 0)
		return budget->tokens;
	return strcmp(name, "usd") == 0 ? budget->usd : (struct optional_number){0};
}

bool spending_take_spent(struct spending *spending, const struct message *message)
{
	const struct run_context *context = spending->context;
	struct optional_number ceiling = ceiling_named(&context->settings->budget, message->text);
	if (ceiling.given) {
		AUTO_FREE char *detail = mem_format("a call would pass budget.%s, which is %g",
		                                    message->text, ceiling.value);
		sink_decide(context->sink,
		            &(struct cause){.reason = REASON_BUDGET, .detail = detail});
	}
	bool calls_have_ended = message->number[0];
	if (calls_have_ended)
		timer_start(spending->timer, LAST_REPLIES_MS);
	return true;
}

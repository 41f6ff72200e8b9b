#include "supervisor/run/spending.h"

#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

/* For the payload to read the last replies and the refusal. */
enum { LAST_WORDS_MS = 1000 };

static bool take_call(struct run *run, const struct message *message)
{
	struct error err;
	AUTO_JSON cJSON *fields = NULL;
	bool is_turn = message->number[0];
	if (json_parse(message->text, &fields, &err) < 0 || !cJSON_IsObject(fields))
		return false;
	json_set_flag(fields, "turn", is_turn);
	result_add_call(run->result, fields, is_turn);
	loop_record(run, "api_call", mem_take(&fields));
	/* After a crash the events give the totals, so a turn that has no event is stored at once.
	 */
	if (is_turn && json_get(run->events.dropped, "api_call") &&
	    record_update(&run->record, run->result, &err) < 0)
		loop_fail(run, err.text);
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
	const cJSON *ceiling = json_get(json_get(run->options->profile, "budget"), message->text);
	if (cJSON_IsNumber(ceiling)) {
		AUTO_FREE char *detail = mem_format("a call would pass budget.%s, which is %g",
		                                    message->text, cJSON_GetNumberValue(ceiling));
		loop_decide(run, REASON_BUDGET, EXIT_BUDGET, detail);
	}
	if (message->number[0] && !run->network.last_words)
		watch_arm(run->network.last_words = watch_timer(run, stop), LAST_WORDS_MS);
	return true;
}

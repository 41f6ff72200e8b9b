#include "supervisor/record/result.h"

#include "base/clock.h"
#include "supervisor/record/record.h"

static const char *const reason_names[] = {
	[REASON_NONE] = "",
	[REASON_EXITED] = "exited",
	[REASON_SIGNALED] = "signaled",
	[REASON_TIMEOUT] = "timeout",
	[REASON_ERROR] = "error",
	[REASON_OOM] = "oom",
	[REASON_STOPPED] = "stopped",
	[REASON_CRASHED] = "crashed",
	[REASON_DENIED] = "denied",
	[REASON_BUDGET] = "budget",
	[REASON_ALREADY_DONE] = "already_done",
	[REASON_OUTPUTS_REJECTED] = "outputs_rejected",
};

static const char blank[] =
	"{\"version\":0,\"id\":\"\",\"attempt\":1,\"profile\":\"\",\"profile_hash\":\"\","
	"\"job_hash\":\"\",\"command\":[],\"labels\":{},\"started\":\"\",\"ended\":null,"
	"\"duration_ms\":0,\"reason\":null,\"detail\":\"\",\"exit_code\":null,\"ok\":false,"
	"\"payload\":{\"exit_code\":null,\"signal\":null},\"validation\":\"none\","
	"\"out_dir\":\"\",\"debug_dir\":\"\",\"summary\":{},\"browser_sandbox\":\"none\","
	"\"usage\":{\"cpu_ms\":0,\"memory_peak\":0,\"pids_peak\":0},\"limits_hit\":[],"
	"\"waived\":[],"
	"\"network\":{\"allowed\":[],\"blocked\":[],\"unreachable\":[],\"published\":[]},"
	"\"api\":{\"turns\":0,\"input_tokens\":0,\"output_tokens\":0,\"usd\":0,"
	"\"estimated\":{\"input_tokens\":0,\"output_tokens\":0,\"usd\":0}},"
	"\"approvals\":{\"approved\":0,\"refused\":0,\"requests_sent\":0},"
	"\"remarks\":[],\"outputs\":[],\"redactions\":0,\"stdout\":{\"replaced\":0,\"kept\":0},"
	"\"events\":{\"count\":0,\"last_hash\":\"\",\"dropped\":{}}}";

const char *result_reason_name(enum reason reason)
{
	return reason_names[reason];
}

cJSON *result_new(const char *id, const char *profile)
{
	cJSON *result = mem_check(cJSON_Parse(blank));
	json_set_count(result, "version", RESULT_VERSION);
	json_set_text(result, "id", id);
	json_set_text(result, "profile", profile);
	json_set_text(result, "started", clock_timestamp().text);
	return result;
}

/* `replaced` is an earlier charge that `charged` corrects. Either may be NULL. */
static void add_amount(cJSON *totals, const cJSON *charged, const cJSON *replaced)
{
	static const char *const summed[] = {"input_tokens", "output_tokens", "usd"};
	for (size_t i = 0; i < COUNT_OF(summed); i++) {
		double sum = json_number(totals, summed[i]) + json_number(charged, summed[i]) -
		             json_number(replaced, summed[i]);
		/* Rounding keeps the last digits of a sum of doubles out of the result. */
		if (sum < 1e6)
			sum = sum > 0 ? (double)(uint64_t)(sum * 1e12 + 0.5) / 1e12 : 0;
		json_set(totals, summed[i], cJSON_CreateNumber(sum));
	}
}

void result_add_call(cJSON *result, const cJSON *call, bool is_turn)
{
	cJSON *totals = json_get(result, "api");
	/* In the events of earlier releases, "estimated" is about the whole charge. */
	const cJSON *estimate = json_get(call, "estimate");
	if (!estimate && json_flag(call, "estimated"))
		estimate = call;
	json_add_count(totals, "turns", is_turn);
	add_amount(totals, call, json_get(call, "replaces"));
	add_amount(json_get(totals, "estimated"), estimate, json_get(call, "replaces.estimate"));
}

void result_end(cJSON *result, const struct ending *ending, uint64_t duration_ms)
{
	json_set_text(result, "ended", clock_timestamp().text);
	json_set_count(result, "duration_ms", duration_ms);
	json_set_text(result, "reason", reason_names[ending->reason]);
	json_set_text(result, "detail", ending->detail);
	if (ending->reason != REASON_CRASHED)
		json_set_count(result, "exit_code", (uint64_t)ending->exit_code);
	json_set_flag(result, "ok", ending->reason != REASON_CRASHED && !ending->exit_code);
	cJSON_DeleteItemFromObjectCaseSensitive(result, RECORD_STAGING);
	cJSON_DeleteItemFromObjectCaseSensitive(result, RECORD_PAUSED);
}

void result_adopt(cJSON *result, cJSON *claimed)
{
	cJSON_DeleteItemFromObjectCaseSensitive(claimed, "browser_sandbox");
	for (cJSON *member; (member = cJSON_DetachItemViaPointer(claimed, json_first(claimed)));) {
		AUTO_FREE char *name = mem_take(&member->string);
		json_set(result, name, member);
	}
}

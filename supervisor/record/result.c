#include "supervisor/record/result.h"

#include "base/clock.h"

static const char *const reason_names[] = {
	[REASON_NONE] = "",           [REASON_EXITED] = "exited",   [REASON_SIGNALED] = "signaled",
	[REASON_TIMEOUT] = "timeout", [REASON_ERROR] = "error",     [REASON_OOM] = "oom",
	[REASON_STOPPED] = "stopped", [REASON_CRASHED] = "crashed",
};

static const char blank[] =
	"{\"version\":0,\"id\":\"\",\"attempt\":1,\"profile\":\"\",\"command\":[],"
	"\"started\":\"\",\"ended\":null,\"duration_ms\":0,\"reason\":null,\"detail\":\"\","
	"\"exit_code\":null,\"ok\":false,\"payload\":{\"exit_code\":null,\"signal\":null},"
	"\"usage\":{\"cpu_ms\":0,\"memory_peak\":0,\"pids_peak\":0},\"limits_hit\":[],"
	"\"network\":{\"allowed\":[],\"blocked\":[],\"unreachable\":[],\"published\":[]}}";

const char *result_reason_name(enum reason reason)
{
	return reason_names[reason];
}

cJSON *result_new(const char *id, const char *profile, const cJSON *command)
{
	cJSON *result = mem_check(cJSON_Parse(blank));
	json_set_count(result, "version", RESULT_VERSION);
	json_set_text(result, "id", id);
	json_set_text(result, "profile", profile);
	if (command)
		json_set(result, "command", cJSON_Duplicate(command, true));
	json_set_text(result, "started", clock_timestamp().text);
	return result;
}

void result_end(cJSON *result, const struct ending *ending, uint64_t duration_ms)
{
	json_set_text(result, "ended", clock_timestamp().text);
	json_set_count(result, "duration_ms", duration_ms);
	json_set_text(result, "reason", reason_names[ending->reason]);
	json_set_text(result, "detail", ending->detail);
	if (ending->reason != REASON_CRASHED)
		json_set_count(result, "exit_code", (uint64_t)ending->exit_code);
	json_set(result, "ok",
	         cJSON_CreateBool(ending->reason == REASON_EXITED && !ending->exit_code));
}

#include "supervisor/run/report.h"

#include "base/units.h"
#include "supervisor/advice/missing.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/say.h"
#include "supervisor/profile/variables.h"
#include "supervisor/run/redaction.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static char *reword(const struct run_options *options, const char *text)
{
	return options->reword_advice ? options->reword_advice(text) : mem_strdup(text);
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void report_notes(const struct run_context *context)
{
	if (context->options->quiet)
		return;
	EACH (note, sink_reported(context->sink)->notes) {
		AUTO_FREE char *text = reword(context->options, *note);
		say("%s", text);
	}
}

void report_mode(const struct run_context *context, bool has_waived)
{
	cJSON *result = sink_result(context->sink);
	const char *limit = context->settings->waive;
	json_set_text(result, "payload_uid", context->plan->lends_uid ? "caller" : "leased");
	if (!has_waived)
		return;
	cJSON_AddItemToArray(json_get(result, "waived"), json_new_text(limit));
	sink_remark(context->sink, "the %s limit was waived, and not applied", limit);
}

char *report_describe_done(const struct run_context *context)
{
	const char *folder = json_text(sink_result(context->sink), "out_dir", "");
	const char *files = "";
	if (*folder && file_exists(AT_FDCWD, folder))
		files = ", and its files are in ";
	else if (*folder)
		files = ", but its files are gone from ";
	else if (context->options->out_dir)
		files = ", and published nothing";
	AUTO_JSON cJSON *variables = variables_of(context->settings);
	AUTO_LIST struct list uncompared = {0};
	JSON_EACH (variable, variables)
		if (variable_name_suggests_secret(variable->string))
			list_format(&uncompared, "%s, which may be a secret", variable->string);
	if (caller_has_input())
		list_add(&uncompared, "standard input");
	AUTO_FREE char *names = list_join(&uncompared, "; ");
	AUTO_FREE char *caveat = mem_format(" (not compared: %.300s)", names);
	return mem_format("this id has already succeeded%s%s%s; --again runs it once more", files,
	                  folder, *names ? caveat : "");
}

/* A payload that did not outlast its init was killed with its namespace. */
static void describe_payload(cJSON *payload, const struct outcome *outcome)
{
	int status = outcome->status;
	if (status >= 0 && WIFEXITED(status) && (outcome->started || outcome->exec_culprit))
		json_set_count(payload, "exit_code", (uint64_t)WEXITSTATUS(status));
	else if (outcome->started)
		json_set_count(payload, "signal",
		               status < 0 ? SIGKILL : (uint64_t)WTERMSIG(status));
}

void report_ending(const struct run_context *context, const struct outcome *outcome,
                   const char *on_host)
{
	struct ending *ending = sink_ending(context->sink);
	AUTO_FREE char *exec_failure = NULL;
	if (outcome->exec_culprit)
		exec_failure = missing_explain(context->plan->command.items[0], on_host,
		                               context->settings->image, outcome->exec_errno,
		                               outcome->exec_culprit);
	ending_settle(ending, outcome, exec_failure);
	if (context->options->is_open && ending->reason == REASON_EXITED && !ending->exit_code)
		snprintf(ending->detail, sizeof ending->detail, "the sandbox was closed");
	sink_redact_ending(context->sink);
	/* A verdict quotes the payload's names and a check's words, which stay as they are. */
	if (ending->reason != REASON_OUTPUTS_REJECTED) {
		AUTO_FREE char *detail = reword(context->options, ending->detail);
		snprintf(ending->detail, sizeof ending->detail, "%s", detail);
	}
	if (!context->options->is_open)
		describe_payload(json_get(sink_result(context->sink), "payload"), outcome);
}

static uint64_t tokens_of(const cJSON *amount)
{
	return json_count(amount, "input_tokens") + json_count(amount, "output_tokens");
}

static void describe_spending(const cJSON *api, struct list *remarks)
{
	const cJSON *estimated = json_get(api, "estimated");
	uint64_t turns = json_count(api, "turns");
	AUTO_BUFFER struct buffer text = {0};
	buffer_format(&text, "%lu turn%s, %lu tokens, $%.4f", turns, plural(turns), tokens_of(api),
	              json_number(api, "usd"));
	if (tokens_of(estimated) || json_number(estimated, "usd") > 0)
		buffer_format(&text, " (%lu tokens and $%.4f of that estimated)",
		              tokens_of(estimated), json_number(estimated, "usd"));
	if (turns || tokens_of(api))
		list_add(remarks, text.data);
}

void report_remarks(const struct run_context *context, const struct outcome *outcome,
                    const struct traffic *traffic, bool stdout_is_data)
{
	const cJSON *result = sink_result(context->sink);
	uint64_t redactions = json_count(result, "redactions");
	uint64_t promoted = 0;
	AUTO_LIST struct list remarks = {0};
	traffic_describe(traffic, &remarks);
	if (outcome->found_no_route && !context->plan->egress.gated)
		list_add(&remarks,
		         "it tried the network, and this run has none (--allow gives it a site)");
	describe_spending(json_get(result, "api"), &remarks);
	if (redactions)
		list_format(&remarks, "%lu redaction%s", redactions, plural(redactions));
	if (stdout_is_data)
		redaction_describe("output", json_count(result, "stdout.replaced"),
		                   json_count(result, "stdout.kept"), &remarks);
	JSON_EACH (entry, json_get(result, "outputs"))
		if (strcmp(json_text(entry, "status", ""), "promoted") == 0)
			promoted++;
	if (*json_text(result, "out_dir", ""))
		list_format(&remarks, "published %lu file%s in %s", promoted, plural(promoted),
		            json_text(result, "out_dir", ""));
	if (*json_text(result, "debug_dir", ""))
		list_format(&remarks, "unchecked files are in %s",
		            json_text(result, "debug_dir", ""));
	EACH (remark, remarks)
		sink_remark(context->sink, "%s", *remark);
	cJSON *stored = json_set(sink_result(context->sink), "remarks", cJSON_CreateArray());
	EACH (remark, sink_reported(context->sink)->remarks) {
		AUTO_FREE char *reworded = reword(context->options, *remark);
		AUTO_FREE char *clean = sink_redact(context->sink, reworded);
		cJSON_AddItemToArray(stored, json_new_text(clean));
	}
}

/* Errors, and whatever may have altered or cut the data of a run that looks like a success. */
static bool is_said_though_quiet(const struct sink *sink, const struct closing *closing)
{
	static const char *const cutting[] = {"downloads", "scratch", "shm", "transfer"};
	const struct ending *ending = &sink_reported(sink)->ending;
	if (ending->reason == REASON_ERROR || ending->reason == REASON_OUTPUTS_REJECTED ||
	    closing->exec_has_failed)
		return true;
	AUTO_LIST struct list limits = json_strings(sink_result(sink), "limits_hit");
	bool altered = closing->stdout_is_data && json_count(sink_result(sink), "stdout.replaced");
	for (size_t i = 0; i < COUNT_OF(cutting); i++)
		altered |= list_has(&limits, cutting[i]);
	return (altered || sink_reported(sink)->has_warning) && ending->exit_code == 0;
}

static void say_ending(const char *id, uint64_t duration_ms, const char *reason, const char *detail,
                       const char *remarks)
{
	say("run %s ended after %s: %s: %s%s%s", id, units_time_text(duration_ms).text, reason,
	    detail, *remarks ? "; " : "", remarks);
}

void report_say_ending(const cJSON *result)
{
	AUTO_LIST struct list remarks = json_strings(result, "remarks");
	AUTO_FREE char *more = list_join(&remarks, "; ");
	say_ending(json_text(result, "id", ""), json_count(result, "duration_ms"),
	           json_text(result, "reason", ""), json_text(result, "detail", ""), more);
}

void report_closing_line(const struct run_context *context, const struct closing *closing)
{
	const struct reported *reported = sink_reported(context->sink);
	const struct ending *ending = &reported->ending;
	const char *reason = result_reason_name(ending->reason);
	if (context->options->quiet && !is_said_though_quiet(context->sink, closing))
		return;
	AUTO_FREE char *remarks = list_join(&reported->remarks, "; ");
	AUTO_FREE char *more = reword(context->options, remarks);
	if (closing->has_begun)
		say_ending(context->id, closing->duration_ms, reason, ending->detail, more);
	else if (ending->reason == REASON_ERROR)
		say("%s", ending->detail);
	else
		say("run %s did not start: %s: %s", context->id, reason, ending->detail);
}

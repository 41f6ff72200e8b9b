#include "supervisor/run/ending.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "supervisor/caller.h"
#include "supervisor/profile/variables.h"
#include "supervisor/run/limits.h"
#include "supervisor/run/missing.h"
#include "supervisor/run/redaction.h"
#include "supervisor/say.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static struct ending ending_of_payload(const struct run *run)
{
	int status = run->payload_status;
	struct ending ending = {REASON_EXITED, WEXITSTATUS(status)};
	if (WIFSIGNALED(status)) {
		const char *name = sigabbrev_np(WTERMSIG(status));
		ending = (struct ending){REASON_SIGNALED, EXIT_SIGNAL_BASE + WTERMSIG(status)};
		snprintf(ending.detail, sizeof ending.detail, "killed by signal %d (SIG%s)",
		         WTERMSIG(status), name ? name : "RT");
	} else if (run->exec_failure) {
		snprintf(ending.detail, sizeof ending.detail, "%s", run->exec_failure);
	} else {
		snprintf(ending.detail, sizeof ending.detail, "status %d%s", ending.exit_code,
		         ending.exit_code == EXIT_NOT_FOUND
		                 ? ", as when a program or library is missing inside; " MISSING_HINT
		                 : "");
	}
	return ending;
}

/* A payload that init did not outlive was killed with its namespace. */
static void describe_payload(const struct run *run)
{
	cJSON *payload = json_get(run->result, "payload");
	int status = run->payload_status;
	if (status >= 0 && WIFEXITED(status) && (run->payload_started || run->exec_failure))
		json_set_count(payload, "exit_code", (uint64_t)WEXITSTATUS(status));
	else if (run->payload_started)
		json_set_count(payload, "signal",
		               status < 0 ? SIGKILL : (uint64_t)WTERMSIG(status));
}

static void fail_late(struct run *run, const struct error *err, uint64_t duration_ms)
{
	struct ending failure = {REASON_ERROR, EXIT_REFUSED};
	if (run->ending.reason == REASON_ERROR) {
		if (strcmp(run->ending.detail, err->text) != 0)
			say_error(err);
		return;
	}
	snprintf(failure.detail, sizeof failure.detail, "%.700s; the run had ended as %s: %.700s",
	         err->text, result_reason_name(run->ending.reason), run->ending.detail);
	run->ending = failure;
	result_end(run->result, &run->ending, duration_ms);
}

static void store(struct run *run, uint64_t duration_ms)
{
	struct error err;
	result_end(run->result, &run->ending, duration_ms);
	if (run->events.fd >= 0 && events_end(&run->events, run->result, &err) < 0)
		fail_late(run, &err, duration_ms);
	if (run->record.begun && record_end(&run->record, run->result, &err) < 0)
		fail_late(run, &err, duration_ms);
	if (!run->options->result_file)
		return;
	AUTO_FREE char *text = json_format(run->result, true);
	if (caller_write_file(run->options->result_file, text, &err) < 0)
		fail_late(run, &err, duration_ms);
}

static void add_remarks(struct run *run)
{
	uint64_t redactions = run->redactions + run->outputs.redactions;
	size_t promoted = 0;
	limits_report(run);
	traffic_describe(&run->network.traffic, &run->remarks);
	if (run->network.found_no_route && !run->plan.egress.gated)
		list_add(&run->remarks,
		         "it tried the network, and this run has none (--allow gives it a site)");
	if (json_count(run->result, "api.turns"))
		list_format(&run->remarks, "%lu turn%s, %lu tokens, $%.4f",
		            json_count(run->result, "api.turns"),
		            json_count(run->result, "api.turns") == 1 ? "" : "s",
		            json_count(run->result, "api.input_tokens") +
		                    json_count(run->result, "api.output_tokens"),
		            json_number(run->result, "api.usd"));
	json_set_count(run->result, "redactions", redactions);
	if (redactions)
		list_format(&run->remarks, "%lu redaction%s", redactions,
		            redactions == 1 ? "" : "s");
	if (run->stdout_is_data)
		redaction_describe(json_count(run->result, "stdout.replaced"),
		                   json_count(run->result, "stdout.kept"), &run->remarks);
	JSON_EACH (entry, json_get(run->result, "outputs"))
		promoted += strcmp(json_text(entry, "status", ""), "promoted") == 0;
	if (*json_text(run->result, "out_dir", ""))
		list_format(&run->remarks, "published %zu file%s in %s", promoted,
		            promoted == 1 ? "" : "s", json_text(run->result, "out_dir", ""));
	if (*json_text(run->result, "debug_dir", ""))
		list_format(&run->remarks, "unchecked files are in %s",
		            json_text(run->result, "debug_dir", ""));
}

void ending_redact(struct run *run)
{
	/* The collector has redacted its verdict, which root does not scan. */
	if (run->ending.reason == REASON_OUTPUTS_REJECTED || !run->redactor.value_sizes)
		return;
	AUTO_FREE char *clean = redact_text(&run->redactor, run->ending.detail);
	snprintf(run->ending.detail, sizeof run->ending.detail, "%s", clean);
}

static char *reword(const struct run *run, const char *text)
{
	return run->options->reword_advice ? run->options->reword_advice(text) : mem_strdup(text);
}

/* Errors, and whatever may have altered or cut the data of a run that looks like a success. */
static bool is_said_though_quiet(const struct run *run)
{
	static const char *const cutting[] = {"downloads", "scratch", "shm", "transfer"};
	const struct ending *ending = &run->ending;
	if (ending->reason == REASON_ERROR || ending->reason == REASON_OUTPUTS_REJECTED ||
	    run->exec_failure)
		return true;
	AUTO_LIST struct list limits = json_strings(run->result, "limits_hit");
	bool altered = run->stdout_is_data && json_count(run->result, "stdout.replaced");
	for (size_t i = 0; i < COUNT_OF(cutting); i++)
		altered |= list_has(&limits, cutting[i]);
	return altered && ending->exit_code == 0;
}

int ending_report(struct run *run)
{
	uint64_t duration_ms = clock_monotonic_ms() - run->started_ms;
	if (run->ending.reason == REASON_NONE)
		run->ending = ending_of_payload(run);
	ending_redact(run);
	/* A verdict quotes the payload's names and a check's words, which stay as they are. */
	AUTO_FREE char *detail = run->ending.reason == REASON_OUTPUTS_REJECTED
	                                 ? mem_strdup(run->ending.detail)
	                                 : reword(run, run->ending.detail);
	snprintf(run->ending.detail, sizeof run->ending.detail, "%s", detail);
	describe_payload(run);
	if (run->record.begun)
		add_remarks(run);
	store(run, duration_ms);

	const struct ending *ending = &run->ending;
	const char *reason = result_reason_name(ending->reason);
	AUTO_FREE char *remarks = list_join(&run->remarks, "; ");
	AUTO_FREE char *more = reword(run, remarks);
	if (run->options->quiet && !is_said_though_quiet(run))
		return ending->exit_code;
	if (run->record.begun)
		say("run %s ended after %s: %s: %s%s%s", run->id, units_time_text(duration_ms).text,
		    reason, ending->detail, *more ? "; " : "", more);
	else if (ending->reason == REASON_ERROR)
		say("%s", ending->detail);
	else
		say("run %s did not start: %s: %s", run->id, reason, ending->detail);
	return ending->exit_code;
}

void ending_say_notes(const struct run *run)
{
	for (size_t i = 0; i < run->plan.notes.count && !run->options->quiet; i++) {
		AUTO_FREE char *note = reword(run, run->plan.notes.items[i]);
		say("%s", note);
	}
}

void ending_set_done(struct run *run)
{
	const char *folder = json_text(run->result, "out_dir", "");
	const char *files = "";
	if (*folder && file_exists(AT_FDCWD, folder))
		files = ", and its files are in ";
	else if (*folder)
		files = ", but its files are gone from ";
	else if (run->options->out_dir)
		files = ", and published nothing";
	AUTO_JSON cJSON *variables = variables_of(run->options->profile);
	AUTO_LIST struct list uncompared = {0};
	JSON_EACH (variable, variables)
		if (variable_name_suggests_secret(variable->string))
			list_format(&uncompared, "%s, which may be a secret", variable->string);
	if (caller_has_input())
		list_add(&uncompared, "standard input");
	AUTO_FREE char *names = list_join(&uncompared, "; ");
	AUTO_FREE char *caveat = mem_format(" (not compared: %.300s)", names);
	run->ending = (struct ending){REASON_ALREADY_DONE};
	snprintf(run->ending.detail, sizeof run->ending.detail,
	         "this id has already succeeded%s%s%s; --again runs it once more", files, folder,
	         *names ? caveat : "");
}

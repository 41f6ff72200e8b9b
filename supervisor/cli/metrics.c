/* paddock metrics: Prometheus's text format. No label holds anything that a payload chose. */
#include "base/fd.h"
#include "base/path.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/control/slot.h"
#include "supervisor/record/record.h"
#include "supervisor/record/result.h"
#include "supervisor/record/totals.h"

#include <fcntl.h>
#include <stdio.h>

static const struct option metrics_options[] = {
	{"output", 'o', "FILE", "Replace this file in one step, as a textfile collector needs"},
	{0},
};

/* With a label, `source` names a group of counts; without, one of the sums. */
static const struct counter {
	const char *name, *help, *source, *label;
	double scale;
} counters[] = {
	{"runs", "Runs that have ended, by reason", "reasons", "reason"},
	{"blocked", "Look-ups, connections and requests that were blocked", "blocks", "why"},
	{"limits_hit", "Runs that hit each limit", "limits", "limit"},
	{"retries_refused", "Runs that did not start because of their id", "retries", "why"},
	{"cpu_seconds", "CPU time of the payloads", "usage.cpu_ms", .scale = 0.001},
	{"api_turns", "Calls to models", "api.turns", .scale = 1},
	{"api_input_tokens", "Tokens sent to models", "api.input_tokens", .scale = 1},
	{"api_output_tokens", "Tokens received from models", "api.output_tokens", .scale = 1},
	{"api_cost_usd", "Cost of those, at the profiles' prices", "api.usd", .scale = 1},
	{"api_estimated_cost_usd", "The part of that cost which is an estimate",
         "api.estimated.usd", .scale = 1},
	{"redactions", "Secrets removed from output", "redactions", .scale = 1},
};

static double amount(const cJSON *totals, const char *group, const char *key)
{
	const cJSON *value = cJSON_GetObjectItemCaseSensitive(json_get(totals, group), key);
	return value ? value->valuedouble : 0;
}

static void add_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_format(out, "# HELP paddock_%s %s.\n# TYPE paddock_%s %s\n", name, help, name, type);
}

static void add_counter(struct buffer *out, const cJSON *totals, const struct counter *counter)
{
	AUTO_FREE char *name = mem_format("%s_total", counter->name);
	add_heading(out, name, "counter", counter->help);
	if (!counter->label)
		buffer_format(out, "paddock_%s %.15g\n", name,
		              amount(totals, "sums", counter->source) * counter->scale);
	JSON_EACH (count, counter->label ? json_get(totals, counter->source) : NULL)
		buffer_format(out, "paddock_%s{%s=\"%s\"} %.15g\n", name, counter->label,
		              count->string, count->valuedouble);
}

static void add_durations(struct buffer *out, const cJSON *totals)
{
	add_heading(out, "run_duration_seconds", "histogram", "How long runs took");
	for (size_t i = 0; i < TOTALS_BOUNDS; i++)
		buffer_format(out, "paddock_run_duration_seconds_bucket{le=\"%s\"} %.15g\n",
		              totals_bounds[i], amount(totals, "durations", totals_bounds[i]));
	buffer_format(out,
	              "paddock_run_duration_seconds_sum %.15g\npaddock_run_duration_seconds_count "
	              "%.15g\n",
	              amount(totals, "sums", "duration_ms") / 1000,
	              amount(totals, "durations", "+Inf"));
}

/* A series that starts at 0 shows its first rise. */
static void add_missing_reasons(cJSON *totals)
{
	cJSON *reasons = json_obtain(totals, "reasons");
	for (enum reason reason = REASON_EXITED; reason <= REASON_CRASHED; reason++)
		if (reason != REASON_ALREADY_DONE && !json_get(reasons, result_reason_name(reason)))
			json_set_count(reasons, result_reason_name(reason), 0);
}

static int gather(struct buffer *out, struct error *err)
{
	AUTO_FREE char *state_dir = NULL;
	AUTO(slot_survey_free) struct slot_survey survey = {0};
	AUTO_TOTALS struct totals totals = TOTALS_NONE;
	AUTO_LIST struct list ids = {0};
	TRY(record_state_dir(false, &state_dir, err));
	slot_survey(state_dir, &survey, err);
	TRY(totals_open(&totals, state_dir, err));
	file_list(totals.lock, "runs", &ids);
	for (size_t i = 0; i < ids.count; i++) {
		AUTO_FREE char *path = path_join("runs", ids.items[i]);
		AUTO_CLOSE int dir = openat(totals.lock, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (dir >= 0)
			TRY(totals_add_record(&totals, dir, err));
	}
	totals_add_retries(&totals);
	add_missing_reasons(totals.value);
	size_t pooled = 0;
	JSON_EACH (notes, survey.live)
		pooled += json_flag(notes, "pooled");
	add_heading(out, "sandboxes_pooled", "gauge", "Sandboxes that wait in a pool");
	buffer_format(out, "paddock_sandboxes_pooled %zu\n", pooled);
	add_heading(out, "runs_active", "gauge", "Runs that are under way");
	buffer_format(out, "paddock_runs_active %zu\n", json_length(survey.live) - pooled);
	for (size_t i = 0; i < COUNT_OF(counters); i++)
		add_counter(out, totals.value, &counters[i]);
	add_durations(out, totals.value);
	return 0;
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	const char *file = options_get(arguments, "output");
	AUTO_BUFFER struct buffer out = {0};
	if (gather(&out, &err) < 0 ||
	    (file && caller_write_file(file, buffer_text(&out), &err) < 0))
		return say_error(&err);
	return file || fputs(buffer_text(&out), stdout) >= 0 ? 0 : EXIT_REFUSED;
}

const struct command command_metrics = {
	.name = "metrics",
	.usage = "[-o FILE]",
	.summary = "Print totals over all runs, in Prometheus's text format",
	.options = metrics_options,
	.perform = perform,
};

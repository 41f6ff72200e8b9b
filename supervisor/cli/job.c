/* paddock job: a run from a base profile of root's and a job of anybody's. */
#include "supervisor/profile/job.h"
#include "base/units.h"
#include "sandbox/host/host.h"
#include "supervisor/cli/advice.h"
#include "supervisor/cli/base.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/run_options.h"
#include "supervisor/cli/show.h"
#include "supervisor/record/parser.h"
#include "supervisor/run/run.h"

#include <string.h>
#include <unistd.h>

static const struct option job_options[] = {
	{"id", 0, "ID", "The run's id, in place of the job's own"},
	{"open", 0, NULL, "Start an open sandbox, as `open` does, and run no command"},
	{"connect", 0, NULL, "The same, and then serve a program; the job is the first line"},
	{"pooled", 0, NULL, "The same, but warm up, and wait until that program takes the sandbox"},
	{"die-with", 0, "PID", "Stop when this process ends"},
	{"json", 0, NULL, "Print the result; the payload's output goes to standard error"},
	{"out", 0, "DIR", "Publish in DIR/ID, not in /var/spool/paddock/UID/ID; only for root"},
	{"result", 0, "FILE", "Write a copy of the result here; only for root"},
	{"again", 0, NULL, "Run although a run with this id has succeeded"},
	{"repeat-approved", 0, NULL,
         "Retry although an approved request may be sent twice; only for root"},
	{"redact", 0, "all|declared|none",
         "Which secrets are hidden on standard output; only root may give less than all",
         "redact_stdout"},
	{"cgroup-parent", 0, "CGROUP", "Make the run's cgroups beneath this one; only for root"},
	{"quiet", 'q', NULL, "Print only errors, and notices of altered or cut data"},
	{0},
};

struct submission {
	struct run_options options;
	struct owner submitter;
	char *id, *spool;
};

static void release(struct submission *submission)
{
	json_release(&submission->options.profile);
	json_release(&submission->options.base);
	json_release(&submission->options.report);
	mem_release(&submission->id);
	mem_release(&submission->spool);
}

/* A connector's client sends its job as one line, and then waits. */
static int read_line(struct buffer *text, struct error *err)
{
	while (!memchr(buffer_text(text), '\n', text->length)) {
		ssize_t size = read(STDIN_FILENO, buffer_reserve(text, 4096), 4096);
		if (size <= 0)
			return size ? error_system(err, "cannot read the job") : 0;
		buffer_commit(text, (size_t)size);
		if (text->length > MIB)
			return error_invalid(err, "the job is too large: the limit is 1 MB");
	}
	return 0;
}

static int load(struct submission *submission, struct error *err)
{
	struct run_options *options = &submission->options;
	AUTO_BUFFER struct buffer text = {0};
	TRY(base_load(options, err));
	TRY(options->connects ? read_line(&text, err) : file_read_bytes("-", MIB, &text, err));
	AUTO_JSON cJSON *job = NULL;
	int result = parser_run(job_parse, &text, &job, err);
	if (result == 0)
		result = job_apply(job, options->profile, &submission->id, err);
	options->id = submission->id;
	return result < 0 ? error_context(err, "the job") : 0;
}

static int check_submitter(const struct arguments *arguments, struct error *err)
{
	const char *redact = options_get(arguments, "redact");
	if (options_get(arguments, "out") || options_get(arguments, "result") ||
	    options_get(arguments, "cgroup-parent"))
		return error_set(err, EPERM,
		                 "a job that comes through sudo names no path on the host; its "
		                 "files go to %s, and --json prints its result",
		                 host_current()->spool_dir);
	if (options_get(arguments, "repeat-approved"))
		return error_set(err, EPERM, "only root may repeat an approved request");
	if (redact && strcmp(redact, "all") != 0)
		return error_set(err, EPERM,
		                 "a job that comes through sudo may give only --redact all");
	return 0;
}

static int prepare(const struct arguments *arguments, struct submission *submission,
                   struct error *err)
{
	struct run_options *options = &submission->options;
	if (options->submitter)
		TRY(check_submitter(arguments, err));
	options->out_dir = options_get(arguments, "out");
	options->result_file = options_get(arguments, "result");
	options->cgroup_parent = options_get(arguments, "cgroup-parent");
	options->repeats_approved = options_get(arguments, "repeat-approved");
	TRY(load(submission, err));
	TRY(run_options_apply(arguments, options->profile, err));
	if (options_get(arguments, "id"))
		options->id = options_get(arguments, "id");
	/* A detached supervisor could not reap it. */
	parser_stop();
	return base_choose_spool(options, &submission->spool, err);
}

static char *reword_advice(const char *text)
{
	return advice_as_keys(text, job_options);
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	AUTO(release) struct submission submission = {0};
	const struct owner *submitter = base_take_submitter(&submission.submitter);
	bool is_pooled = options_get(arguments, "pooled");
	bool connects = is_pooled || options_get(arguments, "connect");
	bool is_open = connects || options_get(arguments, "open");
	struct run_options *options = &submission.options;
	*options = (struct run_options){
		.profile_name = arguments->operands.items[0],
		.submitter = submitter,
		.connects = connects,
		.is_pooled = is_pooled,
		.dies_with = options_get(arguments, "die-with"),
		.is_open = is_open,
		.detached = is_open,
		.tied = !is_open,
		.stop_mark = stop_mark_read(submitter ? submitter->uid : 0),
		.reword_advice = reword_advice,
		.again = options_get(arguments, "again"),
		.spares_output = !is_open && options_get(arguments, "json"),
		.report = cJSON_CreateObject(),
		.quiet = options_get(arguments, "quiet"),
	};
	int status = prepare(arguments, &submission, &err) < 0 ? run_refuse(options, &err)
	                                                       : run_perform(options);
	if (options->spares_output)
		show_json(json_get(options->report, "result"));
	return status;
}

const struct command command_job = {
	.name = "job",
	.usage = "[OPTIONS] NAME <JOB",
	.summary = "Run a JSON job from standard input, within a base profile's bounds",
	.options = job_options,
	.perform = perform,
	.need = NEEDS_ROOT,
	.min_operands = 1,
	.max_operands = 1,
};

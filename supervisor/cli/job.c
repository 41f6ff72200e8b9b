/* paddock job: a run from a base profile of root's and a job of anybody's. */
#include "supervisor/profile/job.h"
#include "base/fd.h"
#include "base/units.h"
#include "supervisor/caller.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/show.h"
#include "supervisor/profile/profile.h"
#include "supervisor/run/run.h"

#include <fcntl.h>
#include <sys/stat.h>

#define PROFILES_DIR "/etc/paddock/profiles"
#define SPOOL_DIR "/var/spool/paddock"

static const struct option job_options[] = {
	{"id", 0, "ID", "The run's id, in place of the job's own"},
	{"json", 0, NULL, "Print the result; the payload's output goes to standard error"},
	{"out", 0, "DIR", "Publish in DIR/ID, not in " SPOOL_DIR "/UID/ID; root alone"},
	{"result", 0, "FILE", "Write a copy of the result here; root alone"},
	{"quiet", 'q', NULL, "Print no messages but errors"},
	{0},
};

struct submission {
	struct request request;
	struct owner submitter;
	char *id, *spool;
};

static void release(struct submission *submission)
{
	json_release(&submission->request.profile);
	json_release(&submission->request.report);
	mem_release(&submission->id);
	mem_release(&submission->spool);
}

static int load(const char *name, struct submission *submission, struct error *err)
{
	struct request *request = &submission->request;
	AUTO_FREE char *path = mem_format(PROFILES_DIR "/%s.json", name);
	if (record_check_id(name, err) < 0 || !file_exists(AT_FDCWD, path))
		return error_set(err, ENOENT,
		                 "there is no base profile \"%.80s\"; give the name of a file "
		                 "in " PROFILES_DIR ", without .json",
		                 name);
	TRY(profile_load_trusted(path, &request->profile, err));
	profile_complete(request->profile);
	AUTO_BUFFER struct buffer text = {0};
	TRY(file_read_text("-", MIB, &text, err));
	int result = job_apply(buffer_text(&text), request->profile, &submission->id, err);
	request->id = submission->id;
	return result < 0 ? error_context(err, "the job") : 0;
}

/* The folder stays root's: in one of the caller's, a link could lead root's writes elsewhere. */
static int choose_spool(struct submission *submission, struct error *err)
{
	struct request *request = &submission->request;
	if (request->out_dir || !json_first(json_get(request->profile, "outputs")))
		return 0;
	request->out_dir = submission->spool =
		mem_format(SPOOL_DIR "/%u", request->submitter ? request->submitter->uid : 0);
	AUTO_CLOSE int dir = file_open_directory(AT_FDCWD, submission->spool, 0711);
	return dir < 0 ? error_system(err, "cannot make %s", submission->spool) : 0;
}

static int prepare(const struct arguments *arguments, struct submission *submission,
                   struct error *err)
{
	struct request *request = &submission->request;
	const char *out = options_get(arguments, "out"), *result = options_get(arguments, "result");
	if (request->submitter && (out || result))
		return error_set(err, EPERM,
		                 "a job that comes through sudo names no path on the host; its "
		                 "files go to " SPOOL_DIR ", and --json prints its result");
	request->out_dir = out;
	request->result_file = result;
	TRY(load(request->profile_name, submission, err));
	if (options_get(arguments, "id"))
		request->id = options_get(arguments, "id");
	return choose_spool(submission, err);
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	AUTO(release) struct submission submission = {.submitter = caller_owner()};
	bool privileged =
		!submission.submitter.uid || submission.submitter.uid == OWNER_UNCHANGED.uid;
	caller_become_root();
	struct request *request = &submission.request;
	*request = (struct request){
		.profile_name = arguments->operands.items[0],
		.submitter = privileged ? NULL : &submission.submitter,
		.tied = true,
		.spares_output = options_get(arguments, "json"),
		.report = cJSON_CreateObject(),
		.quiet = options_get(arguments, "quiet"),
	};
	int status = prepare(arguments, &submission, &err) < 0 ? run_refuse(request, &err)
	                                                       : run_perform(request);
	if (request->spares_output)
		show_json(json_get(request->report, "result"));
	return status;
}

const struct command command_job = {
	.name = "job",
	.usage = "[OPTIONS] NAME <JOB",
	.summary = "Run a job within the bounds of a base profile",
	.options = job_options,
	.perform = perform,
	.least_operands = 1,
	.most_operands = 1,
};

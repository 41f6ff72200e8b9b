#include "supervisor/cli/command.h"
#include "supervisor/cli/request.h"

static int refuse(const struct arguments *arguments, const struct error *err)
{
	struct request request = request_read(arguments);
	return run_refuse(&request, err);
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	struct request request = request_read(arguments);
	int status = request_load_profile(arguments, &request, &err) < 0
	                     ? run_refuse(&request, &err)
	                     : run_perform(&request);
	json_release(&request.profile);
	return status;
}

const struct command command_run = {
	.name = "run",
	.usage = "[OPTIONS] [--] [COMMAND...]",
	.summary = "Run a command in a new sandbox",
	.options = REQUEST_RUN_OPTIONS,
	.perform = perform,
	.refuse = refuse,
	.most_operands = SIZE_MAX,
	.command_at = 1,
};

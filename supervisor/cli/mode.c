#include "supervisor/caller/mode.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/control/delegation.h"

#include <stdio.h>

enum { EXIT_UNABLE = 1 };

static const struct option mode_options[] = {
	{"cgroup-parent", 0, "CGROUP", "For a run that has this option"},
	{"waive", 0, "cpu|pids", "For a run that has this option"},
	{0},
};

static int perform(const struct arguments *arguments)
{
	struct error err;
	AUTO_DELEGATION struct delegation delegation = {0};
	if (mode_check(&err) < 0 ||
	    delegation_find(options_get(arguments, "cgroup-parent"),
	                    options_get(arguments, "waive"), &delegation, &err) < 0) {
		say_error(&err);
		return EXIT_UNABLE;
	}
	puts(mode_name());
	return 0;
}

const struct command command_mode = {
	.name = "mode",
	.usage = "[--cgroup-parent CGROUP] [--waive cpu|pids]",
	.summary = "Print root or rootless, or say why this user can start no run",
	.options = mode_options,
	.perform = perform,
	.need = TRIES_A_MODE,
};

/* Paddock's commands. Each returns the process's exit status. */
#pragma once

#include "supervisor/cli/options.h"

enum command_need {
	/* It starts or manages runs, as root or rootless. */
	NEEDS_A_MODE,
	/* It goes on where neither works, and calls mode_check itself. */
	TRIES_A_MODE,
	NEEDS_ROOT,
	NEEDS_NOTHING,
};

struct command {
	const char *name;
	/* What follows the name in the usage line. */
	const char *usage;
	const char *summary;
	const struct option *options;
	int (*perform)(const struct arguments *arguments);
	/* Reports a usage error; NULL to just print it. */
	int (*refuse)(const struct arguments *arguments, const struct error *err);
	size_t min_operands, max_operands;
	/* The operand, counting from 1, that starts a command for the sandbox; or 0. */
	size_t command_at;
	enum command_need need;
	/* It keeps to `only_of`, so `paddock own` may call it. */
	bool for_submitters;
};

extern const struct command command_run, command_job, command_learn, command_metrics, command_ps,
	command_logs, command_inspect, command_check, command_doctor, command_exec, command_pause,
	command_resume, command_watch, command_approvals, command_approve, command_deny,
	command_stop, command_kill, command_gc, command_open, command_close, command_wait,
	command_cp, command_diff, command_network, command_connect, command_mcp, command_image,
	command_mode;

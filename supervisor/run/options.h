/* What the caller has asked of a run, beyond what its profile says. */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "supervisor/client/client.h"
#include "supervisor/control/stop_mark.h"

/* The texts may be NULL, but for `profile_name`. */
struct run_options {
	const char *profile_name;
	/* Canonical, with the command line laid over it. */
	cJSON *profile;
	/* For a job, the profile before the job was laid over it; else NULL. */
	cJSON *base;
	/* How many of the output rules are that base's. */
	size_t base_output_rules;
	const char *id;
	const char *result_file;
	/* Where `paddock learn` will write its profile. */
	const char *learned_file;
	const char *stop_file;
	const char *cgroup_parent;
	const char *out_dir;
	/* The unprivileged user who has submitted it as a job; or NULL. */
	const struct owner *submitter;
	/* It stops when the process that started it ends. */
	bool tied;
	/* The id of one more such process, as the caller wrote it. */
	const char *dies_with;
	/* The payload's standard output goes to standard error, and leaves room for the caller's
	 * own. */
	bool spares_output;
	/* Every public host name is open. */
	bool learns;
	/* Gets the "result", and the "rules" for what was reached; or NULL. */
	cJSON *report;
	/* Gets the monitor, which alone can write `learned_file` once the run is over; or NULL. */
	struct client **kept_monitor;
	/* What stop_mark_read gave when the command began. */
	struct stop_mark stop_mark;
	/* Rewrites advice that names options of `run`, for a command that lacks them; or NULL. */
	char *(*reword_advice)(const char *text);
	/* It has no command, and lasts until it is closed. It is detached too. */
	bool is_open;
	/* With `is_open`: the caller's process becomes a connector, to which the sandbox is tied.
	 */
	bool connects;
	/* With `connects`: the sandbox warms up, and is no run until that connector takes it. */
	bool is_pooled;
	/* That connector serves `paddock mcp`. */
	bool is_for_model;
	bool again;
	bool repeats_approved;
	bool detached;
	bool raw;
	bool terminal;
	bool explain;
	bool timings;
	bool quiet;
};

/* One run, from request to result. */
#pragma once

#include "base/json.h"

/* The texts may be NULL, but for `profile_name`. */
struct request {
	const char *profile_name;
	/* Canonical, with the command line laid over it. */
	cJSON *profile;
	const char *id;
	const char *result_file;
	const char *stop_file;
	const char *cgroup_parent;
	const char *out_dir;
	const char *debug_dir;
	bool again;
	bool detached;
	bool raw;
	bool terminal;
	bool explain;
	bool quiet;
};

/* Both report the ending and return Paddock's exit status. */
int run_perform(const struct request *request);
int run_refuse(const struct request *request, const struct error *err);

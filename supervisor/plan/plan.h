/* A plan is a profile made concrete for this host: what to run, with which files, environment,
 * limits and filter. Making one checks everything that can be checked, and changes nothing. */
#pragma once

#include "base/json.h"
#include "sandbox/container/scratch.h"
#include "sandbox/host/cgroup/cgroup.h"
#include "sandbox/seccomp/filter.h"
#include "supervisor/plan/egress.h"
#include "supervisor/plan/secret.h"

struct plan {
	struct list command;
	struct list environment;
	const char *workdir;
	struct cgroup_limits limits;
	uint64_t time_ms;
	uint64_t grace_ms;
	uint64_t scratch_sizes[SCRATCH_PLACES];
	/* The top directory of each place, or -1 if its size is 0. */
	int scratch[SCRATCH_PLACES];
	/* The --root tree, or NULL. */
	const char *tree;
	struct root root;
	struct filter filter;
	struct egress egress;
	/* The browser's path inside, or NULL. */
	char *browser;
	/* Playwright's own browsers show inside. */
	bool has_playwright_cache;
	/* The PEM of network.ca_file, or nothing. */
	char *certificates;
	/* Directories that come first in PATH. */
	struct list search_path;
	/* The scripts that `conda activate` would run for the runtimes. */
	struct list activation_scripts;
	/* What the caller should be told before the run starts. */
	struct list notes;
};

#define PLAN_NONE ((struct plan){.scratch = {-1, -1, -1, -1, -1}})

struct plan_context {
	const char *id;
	const char *state_dir;
	uid_t payload_id;
	bool terminal;
	bool debugs;
	/* Every public host name is open. */
	bool learns;
	/* These may be NULL. */
	const struct secrets *secrets;
	const cJSON *apis;
};

/* The plan points into `profile`. */
int plan_make(struct plan *plan, const cJSON *profile, const struct plan_context *context,
              struct error *err);

/* Sets a variable of the payload, in place of any with that name. */
void plan_set_variable(struct plan *plan, const char *name, const char *value);

/* The value of one, or NULL. */
const char *plan_variable(const struct plan *plan, const char *name);

/* Frees a scratch place once its sandbox is gone. */
void plan_release_place(struct plan *plan, enum scratch_place place);

void plan_free(struct plan *plan);

/* A plan is a profile made concrete for this host: what to run, with which files, environment,
 * limits and filter.
 *
 * It is plain data, which `paddock check --plan` prints. Making one checks all that can be checked
 * by looking, needs no privilege, and changes nothing. The only descriptors in it are those of the
 * files to mount, opened with O_PATH, so that what is mounted is what was checked. The files in
 * ../workload add what a browser, a runtime or the bundled agent needs. */
#pragma once

#include "protocol/camera.h"
#include "sandbox/spec.h"
#include "supervisor/image/image.h"
#include "supervisor/plan/egress.h"
#include "supervisor/plan/machine.h"
#include "supervisor/plan/secret.h"

/* Starts as {0}. */
struct plan {
	struct list command;
	struct sandbox_spec sandbox;
	/* With --isolation vm, what the sandbox runs in. */
	struct machine machine;
	/* The limits of the sandbox's cgroup, and how long it may take to start. */
	struct resource_limits host_limits;
	uint64_t start_ms;
	/* The first deadline: the run's, or that of a pooled sandbox's warm-up. */
	uint64_t time_ms;
	/* The payload has the uid of the user who runs a rootless Paddock, and not a leased one. */
	bool lends_uid;
	/* The limit of each place, or 0 if the sandbox lacks it. */
	uint64_t scratch_sizes[SCRATCH_PLACES];
	/* The --root tree and the image, each of which may be NULL. */
	char *tree;
	const struct image *image;
	/* Where the system's files are read: in the image, or else in `folder`, which is the tree
	 * or the host's root. */
	const struct layers *system;
	struct layers folder;
	/* The folder that the payload can use as its home. */
	char *home;
	/* The names at the top of the workspace that the payload is not shown. */
	struct list workspace_hidden;
	struct egress egress;
	/* The browser's path inside, or NULL. */
	char *browser;
	/* Where the frames of --record come from. */
	enum camera_source camera;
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

#define AUTO_PLAN AUTO(plan_free)

/* What a plan depends on besides the profile. */
struct plan_context {
	const char *id;
	const char *state_dir;
	/* That of the profile, or NULL. It must outlast the plan. */
	const struct image *image;
	/* The sandbox is for a command of Paddock's own, or for a check. */
	bool is_task;
	bool terminal;
	/* The sandbox gets no command of its own; with a display, `command` then starts only that.
	 */
	bool is_open;
	/* It gets its secrets and its login only when it is taken. */
	bool is_pooled;
	/* Every public host name is open. */
	bool learns;
	/* May be NULL if the profile has no secrets. */
	const struct secrets *secrets;
};

int plan_make(struct plan *plan, const struct profile_settings *settings,
              const struct plan_context *context, struct error *err);

/* The variables that come with the run's id, secrets and login, as NAME=VALUE. */
struct list plan_late_variables(const struct profile_settings *settings, const char *id,
                                const struct secrets *secrets);

/* Sets a variable of the payload, in place of any with that name. */
void plan_set_variable(struct plan *plan, const char *name, const char *value);

/* The value of one, or NULL. */
const char *plan_variable(const struct plan *plan, const char *name);

/* Whether the system's files are the host's own. */
static inline bool plan_shows_host(const struct plan *plan)
{
	return !plan->tree && !plan->image;
}

void plan_free(struct plan *plan);

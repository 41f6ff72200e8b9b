#include "supervisor/plan/plan.h"

#include "base/fd.h"
#include "base/text.h"
#include "netns/layout.h"
#include "sandbox/seccomp/compile.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/plan/api_keys.h"
#include "supervisor/plan/mounts.h"
#include "supervisor/plan/system.h"
#include "supervisor/profile/profile.h"
#include "supervisor/profile/variables.h"
#include "supervisor/workload/agent.h"
#include "supervisor/workload/browser.h"
#include "supervisor/workload/display.h"
#include "supervisor/workload/runtime.h"
#include "supervisor/workload/trust.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { MAX_MOUNTS = 128, MAX_VARIABLES = 4096 };

void plan_set_variable(struct plan *plan, const char *name, const char *value)
{
	struct list *environment = &plan->environment;
	AUTO_FREE char *prefix = mem_format("%s=", name);
	for (size_t i = 0; i < environment->count; i++)
		if (text_starts_with(environment->items[i], prefix)) {
			free(environment->items[i]);
			environment->items[i] = mem_format("%s%s", prefix, value);
			return;
		}
	list_format(environment, "%s%s", prefix, value);
}

const char *plan_variable(const struct plan *plan, const char *name)
{
	for (size_t i = 0; i < plan->environment.count; i++) {
		const char *entry = plan->environment.items[i];
		if (text_starts_with(entry, name) && entry[strlen(name)] == '=')
			return entry + strlen(name) + 1;
	}
	return NULL;
}

static void plan_environment(struct plan *plan, const cJSON *profile,
                             const struct plan_context *context)
{
	list_add(&plan->search_path, SYSTEM_PATH);
	AUTO_FREE char *path = list_join(&plan->search_path, ":");
	plan_set_variable(plan, "PATH", path);
	plan_set_variable(plan, "HOME", ROOT_HOME);
	plan_set_variable(plan, "LANG", "C.UTF-8");
	plan_set_variable(plan, "TZ", "UTC");
	if (plan->browser)
		plan_set_variable(plan, "PADDOCK_BROWSER", plan->browser);
	if (context->debugs)
		plan_set_variable(plan, "PADDOCK_DEBUG_DIR", ROOT_DEBUG);
	if (context->terminal)
		plan_set_variable(plan, "TERM", "xterm");
	AUTO_JSON cJSON *variables = variables_of(profile);
	JSON_EACH (variable, variables)
		plan_set_variable(plan, variable->string, variable->valuestring);
	JSON_EACH (secret, json_get(profile, "secret_env")) {
		AUTO_FREE char *value = secrets_value(context->secrets, secret->string);
		plan_set_variable(plan, secret->string, value);
	}
	plan_set_variable(plan, "PADDOCK_RUN_ID", context->id);
}

static void plan_limits(struct plan *plan, const cJSON *profile)
{
	plan->limits = (struct cgroup_limits){.memory = json_count(profile, "limits.memory"),
	                                      .pids = json_count(profile, "limits.pids"),
	                                      .cpus = json_number(profile, "limits.cpus")};
	plan->time_ms = profile_time(profile, "limits.time");
	plan->grace_ms = profile_time(profile, "limits.grace");
	uint64_t scratch = json_count(profile, "limits.scratch");
	plan->scratch_sizes[SCRATCH_HOME] = scratch ? scratch : plan->limits.memory / 2;
	plan->scratch_sizes[SCRATCH_TMP] = plan->scratch_sizes[SCRATCH_HOME];
	plan->scratch_sizes[SCRATCH_DOWNLOADS] = json_count(profile, "limits.downloads");
	plan->scratch_sizes[SCRATCH_SHM] = json_count(profile, "limits.shm");
}

static int plan_filter(struct plan *plan, const char *policy, struct error *err)
{
	for (const struct builtin_filter *filter = builtin_filters; filter->name; filter++)
		if (strcmp(filter->name, policy) == 0) {
			filter_append(&plan->filter, filter->code, filter->length);
			return 0;
		}
	return compile_policy_file(policy, &plan->filter, err);
}

/* Where files may be published, /downloads has a spare page. A file of exactly the limit then
 * leaves room, and so is not taken for one that was cut. */
static int plan_scratch(struct plan *plan, const cJSON *profile, struct error *err)
{
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++) {
		uint64_t size = plan->scratch_sizes[place];
		bool has_spare =
			place == SCRATCH_DOWNLOADS && json_first(json_get(profile, "outputs"));
		if (size)
			TRY(plan->scratch[place] =
			            scratch_add(&plan->root, place,
			                        size + has_spare * (uint64_t)getpagesize(), err));
	}
	return 0;
}

static int plan_files(struct plan *plan, const cJSON *profile, const char *state_dir,
                      struct error *err)
{
	AUTO_MOUNTS struct mounts mounts = {
		.plan = plan, .state_dir = state_dir, .tree = plan->tree};
	if (mounts.tree)
		TRY(mounts_check_tree(&mounts, err));
	TRY(system_add(&plan->root, mounts.tree, err));
	if (mounts.tree)
		TRY(mounts_add_tree_homes(&mounts, err));
	TRY(plan_scratch(plan, profile, err));
	JSON_EACH (prefix, json_get(profile, "runtimes"))
		TRY(runtime_add(&mounts, prefix->valuestring, err));
	JSON_EACH (mount, json_get(profile, "mounts"))
		TRY(mounts_add(&mounts, json_text(mount, "from", ""), json_text(mount, "to", NULL),
		               err));
	if (json_get(profile, "agent"))
		TRY(agent_add(&mounts, profile, err));
	if (json_flag(profile, "display"))
		TRY(display_add(plan, mounts.tree, err));
	const char *chosen = json_text(profile, "browser", NULL);
	return chosen || json_flag(profile, "browser") ? browser_add(&mounts, chosen, err) : 0;
}

static int plan_network(struct plan *plan, const cJSON *profile, const struct plan_context *context,
                        struct error *err)
{
	const char *path = json_text(profile, "network.ca_file", NULL);
	if (!path)
		plan->certificates = mem_strdup("");
	else if (trust_read(path, &plan->certificates, err) < 0)
		return error_context(err, "network.ca_file");
	TRY(egress_plan(&plan->egress, profile, context->apis, context->learns, &plan->root, err));
	if (plan->egress.gated)
		plan_set_variable(plan, "PADDOCK_ASK_URL", LAYOUT_ASK_URL);
	return 0;
}

static int check_count(const cJSON *profile, const char *first, const char *second, size_t max,
                       struct error *err)
{
	if (json_length(json_get(profile, first)) + json_length(json_get(profile, second)) <= max)
		return 0;
	return error_invalid(err, "too many entries in %s and %s: the limit is %zu in all", first,
	                     second, max);
}

int plan_make(struct plan *plan, const cJSON *profile, const struct plan_context *context,
              struct error *err)
{
	plan->command = json_strings(profile, "command");
	if (!plan->command.count || !*plan->command.items[0])
		return error_invalid(err, "there is no command to run; give one after --, or set "
		                          "\"command\" in the profile");
	TRY(check_count(profile, "mounts", "runtimes", MAX_MOUNTS, err));
	TRY(check_count(profile, "env", "pass_env", MAX_VARIABLES, err));
	plan->workdir = json_text(profile, "workdir", ROOT_HOME);
	plan->tree = json_text(profile, "root", NULL);
	plan->root.owner = context->payload_id;
	plan_limits(plan, profile);
	if (context->debugs)
		plan->scratch_sizes[SCRATCH_DEBUG] = json_count(profile, "limits.debug");
	TRY(plan_filter(plan, json_text(profile, "seccomp", ""), err));
	TRY(plan_files(plan, profile, context->state_dir, err));
	TRY(plan_network(plan, profile, context, err));
	if (context->secrets)
		secrets_add_files(context->secrets, &plan->root);
	plan_environment(plan, profile, context);
	if (context->secrets)
		api_keys_plan(plan, context->apis);
	return 0;
}

void plan_release_place(struct plan *plan, enum scratch_place place)
{
	fd_close(&plan->scratch[place]);
	root_add(&plan->root, ROOT_DIRECTORY, scratch_path(place), NULL);
}

void plan_free(struct plan *plan)
{
	list_free(&plan->command);
	list_free(&plan->environment);
	list_free(&plan->search_path);
	list_free(&plan->activation_scripts);
	list_free(&plan->notes);
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++)
		fd_close(&plan->scratch[place]);
	root_free(&plan->root);
	filter_free(&plan->filter);
	json_release(&plan->egress.settings);
	mem_release(&plan->browser);
	mem_release(&plan->certificates);
}

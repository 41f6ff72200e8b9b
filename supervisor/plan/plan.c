#include "supervisor/plan/plan.h"

#include "base/units.h"
#include "netns/layout.h"
#include "policy/login.h"
#include "protocol/init.h"
#include "sandbox/seccomp/compile.h"
#include "supervisor/builtin/builtin.h"
#include "supervisor/plan/api_keys.h"
#include "supervisor/plan/image.h"
#include "supervisor/plan/mounts.h"
#include "supervisor/plan/rootless.h"
#include "supervisor/plan/system.h"
#include "supervisor/profile/variables.h"
#include "supervisor/workload/agent.h"
#include "supervisor/workload/browser.h"
#include "supervisor/workload/display.h"
#include "supervisor/workload/playwright.h"
#include "supervisor/workload/recording.h"
#include "supervisor/workload/runtime.h"
#include "supervisor/workload/trust.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { MAX_MOUNTS = 128, MAX_VARIABLES = 4096 };

/* An image's own value comes first. */
static void set_default(struct plan *plan, const char *name, const char *value)
{
	if (!plan->image || !plan_variable(plan, name))
		plan_set_variable(plan, name, value);
}

static void plan_environment(struct plan *plan, const struct profile_settings *settings,
                             const struct plan_context *context)
{
	const char *image_path = plan->image ? plan_variable(plan, "PATH") : NULL;
	list_add(&plan->search_path, image_path ? image_path : SYSTEM_PATH);
	if (plan->image && settings->agent.json)
		playwright_add_node(plan);
	AUTO_FREE char *path = list_join(&plan->search_path, ":");
	plan_set_variable(plan, "PATH", path);
	set_default(plan, "HOME", plan->home);
	set_default(plan, "LANG", "C.UTF-8");
	if (!plan->image)
		plan_set_variable(plan, "TZ", "UTC");
	if (plan->browser)
		plan_set_variable(plan, "PADDOCK_BROWSER", plan->browser);
	if (settings->login)
		plan_set_variable(plan, "PADDOCK_LOGIN", ROOT_LOGIN "/" LOGIN_FILE);
	if (settings->debug.on)
		plan_set_variable(plan, "PADDOCK_DEBUG_DIR", ROOT_DEBUG);
	if (context->terminal)
		plan_set_variable(plan, "TERM", "xterm");
	AUTO_JSON cJSON *variables = variables_of(settings);
	JSON_EACH (variable, variables)
		plan_set_variable(plan, variable->string, variable->valuestring);
	EACH (secret, settings->secret_env) {
		if (context->is_pooled)
			break;
		AUTO_FREE char *value = secrets_value(context->secrets, secret->name);
		plan_set_variable(plan, secret->name, value);
	}
	plan_set_variable(plan, "PADDOCK_RUN_ID", context->id);
}

struct list plan_late_variables(const struct profile_settings *settings, const char *id,
                                const struct secrets *secrets)
{
	struct list variables = {0};
	list_format(&variables, "PADDOCK_RUN_ID=%s", id);
	if (settings->login)
		list_add(&variables, "PADDOCK_LOGIN=" ROOT_LOGIN "/" LOGIN_FILE);
	EACH (secret, settings->secret_env) {
		AUTO_FREE char *value = secrets_value(secrets, secret->name);
		list_format(&variables, "%s=%s", secret->name, value);
	}
	return variables;
}

static void plan_limits(struct plan *plan, const struct profile_settings *settings, bool is_pooled)
{
	const struct limits_settings *limits = &settings->limits;
	plan->sandbox.limits = (struct resource_limits){
		.memory = limits->memory, .pids = limits->pids, .cpus = limits->cpus};
	plan->time_ms = is_pooled ? settings->pool.warm_up : limits->time;
	plan->sandbox.lifetime_ms = plan->time_ms + limits->grace + INIT_MARGIN_MS;
	plan->scratch_sizes[SCRATCH_HOME] = limits->scratch ? limits->scratch : limits->memory / 2;
	plan->scratch_sizes[SCRATCH_TMP] = plan->scratch_sizes[SCRATCH_HOME];
	plan->scratch_sizes[SCRATCH_DOWNLOADS] = limits->downloads;
	plan->scratch_sizes[SCRATCH_SHM] = limits->shm;
	plan->scratch_sizes[SCRATCH_DEBUG] = settings->debug.on ? limits->debug : 0;
	plan->scratch_sizes[SCRATCH_WORKSPACE] =
		settings->workspace ? plan->scratch_sizes[SCRATCH_HOME] : 0;
	/* Room for the file, and for a new one that is to replace it. */
	plan->scratch_sizes[SCRATCH_LOGIN] = settings->login || is_pooled ? 2 * LOGIN_MAX_SIZE : 0;
	/* Each secret can be a file and a variable. */
	plan->scratch_sizes[SCRATCH_TAKEN] = is_pooled ? (2 * SECRETS_MAX + 1) * MIB : 0;
	plan->scratch_sizes[SCRATCH_READY] = settings->display ? 4 * KIB : 0;
}

/* sysconf(_SC_NPROCESSORS_ONLN) counts what this file lists. Without it, programs size their thread
 * pools by the host. */
static void plan_processors(struct plan *plan)
{
	cpu_set_t usable;
	int count = (int)(plan->sandbox.limits.cpus + 0.999);
	if (!count || sched_getaffinity(0, sizeof usable, &usable) < 0 ||
	    count >= CPU_COUNT(&usable))
		return;
	AUTO_FREE char *text = count > 1 ? mem_format("0-%d\n", count - 1) : mem_strdup("0\n");
	root_add(&plan->sandbox.root, ROOT_FILE, "/sys/devices/system/cpu/online", text);
}

static int plan_filter(struct plan *plan, const char *policy, struct error *err)
{
	for (const struct builtin_filter *filter = builtin_filters; filter->name; filter++)
		if (strcmp(filter->name, policy) == 0) {
			filter_append(&plan->sandbox.filter, filter->code, filter->length);
			return 0;
		}
	return compile_policy_file(policy, &plan->sandbox.filter, err);
}

/* Where files may be published, /downloads has a spare page. A file of exactly the limit then
 * leaves room, and so is not taken for one that was cut. */
static void plan_scratch(struct plan *plan, bool has_output_rules)
{
	for (enum scratch_place place = 0; place < SCRATCH_PLACES; place++) {
		if (!plan->scratch_sizes[place] || place == SCRATCH_WORKSPACE ||
		    (place == SCRATCH_HOME && plan->image))
			continue;
		struct root_step *step =
			root_add(&plan->sandbox.root, ROOT_SCRATCH, scratch_path(place), NULL);
		step->place = place;
		step->capacity = plan->scratch_sizes[place];
		if (place == SCRATCH_DOWNLOADS && has_output_rules)
			step->capacity += (uint64_t)getpagesize();
	}
}

static int open_system(struct plan *plan, const struct profile_settings *settings,
                       struct error *err)
{
	const char *folder = plan->tree ? plan->tree : "/";
	plan->system = plan->image ? &plan->image->files : &plan->folder;
	if (plan->image)
		return plan_image_add(plan, settings, err);
	if (settings->writable_root || settings->user || json_get(settings->json, "entrypoint"))
		return error_invalid(err, "--writable-root, --user and --entrypoint need --image");
	return layers_add(&plan->folder, AT_FDCWD, folder) < 0
	               ? error_system(err, "cannot open %s", folder)
	               : 0;
}

static int plan_files(struct plan *plan, const struct profile_settings *settings,
                      const char *state_dir, struct error *err)
{
	AUTO_MOUNTS struct mounts mounts = {
		.plan = plan, .state_dir = state_dir, .tree = plan->tree};
	if (mounts.tree)
		TRY(mounts_check_tree(&mounts, err));
	TRY(open_system(plan, settings, err));
	TRY(system_add(&plan->sandbox.root, mounts.tree, err));
	if (mounts.tree)
		TRY(mounts_add_tree_homes(&mounts, err));
	plan_scratch(plan, settings->outputs.count);
	plan_processors(plan);
	if (settings->workspace && mounts_add_workspace(&mounts, settings->workspace, err) < 0)
		return error_context(err, "--workspace");
	EACH (prefix, settings->runtimes)
		TRY(runtime_add(&mounts, *prefix, err));
	EACH (mount, settings->mounts)
		TRY(mounts_add(&mounts, mount->from, mount->to, err));
	TRY(recording_plan(plan, settings, err));
	if (settings->agent.json && !plan->sandbox.is_open)
		TRY(agent_add(&mounts, settings, err));
	if (settings->display)
		TRY(display_add(plan, err));
	if (settings->browser.on)
		TRY(browser_add(&mounts, settings, err));
	return settings->cdp ? browser_check_cdp(plan, settings, err) : 0;
}

static int plan_network(struct plan *plan, const struct profile_settings *settings,
                        const cJSON *apis, bool learns, struct error *err)
{
	if (!settings->network.ca_file)
		plan->certificates = mem_strdup("");
	else if (trust_read(settings->network.ca_file, &plan->certificates, err) < 0)
		return error_context(err, "network.ca_file");
	plan->sandbox.network = plan->browser ? NETWORK_DEAD_END : NETWORK_LOOPBACK;
	TRY(egress_plan(&plan->egress, settings, apis, learns, &plan->sandbox, err));
	if (plan->egress.gated)
		plan_set_variable(plan, "PADDOCK_ASK_URL", LAYOUT_ASK_URL);
	return 0;
}

static int check_count(size_t count, size_t max, const char *keys, struct error *err)
{
	return count <= max ? 0
	                    : error_invalid(err, "too many entries in %s: the limit is %zu in all",
	                                    keys, max);
}

/* As in Docker, an image with no working directory starts at its top. A browser's stays /downloads.
 */
static const char *choose_workdir(const struct plan *plan, const struct profile_settings *settings,
                                  const struct plan_context *context)
{
	if (settings->workdir)
		return settings->workdir;
	if (!plan->image || context->is_task)
		return plan->home;
	return json_text(plan->image->about, "workdir",
	                 settings->browser.on ? ROOT_DOWNLOADS : "/");
}

int plan_make(struct plan *plan, const struct profile_settings *settings,
              const struct plan_context *context, struct error *err)
{
	AUTO_JSON cJSON *apis = NULL;
	TRY(check_count(settings->mounts.count + settings->runtimes.count, MAX_MOUNTS,
	                "mounts and runtimes", err));
	TRY(check_count(json_length(settings->env) + settings->pass_env.count, MAX_VARIABLES,
	                "env and pass_env", err));
	TRY(api_keys_describe(settings, &apis, err));
	if (!context->is_open)
		plan->command = plan_image_command(context->image, settings);
	plan->image = context->image;
	plan->home = mem_strdup(ROOT_HOME);
	plan->sandbox.user = (struct sandbox_user){.uid = ROOT_AGENT_ID, .gid = ROOT_AGENT_ID};
	plan->tree = settings->root ? mem_strdup(settings->root) : NULL;
	EACH (rule, settings->outputs)
		if (rule->schema || rule->check.count)
			plan->sandbox.keeps_downloads = true;
	plan->sandbox.is_open = context->is_open;
	plan_limits(plan, settings, context->is_pooled);
	TRY(plan_filter(plan, settings->seccomp, err));
	TRY(plan_files(plan, settings, context->state_dir, err));
	plan->sandbox.workdir = mem_strdup(choose_workdir(plan, settings, context));
	TRY(plan_network(plan, settings, apis, context->learns, err));
	plan->host_limits = plan->sandbox.limits;
	TRY(machine_plan(plan, settings, context->state_dir, err));
	if (!context->is_task)
		rootless_plan(plan, settings);
	if (context->secrets)
		secrets_add_files(context->secrets, &plan->sandbox.root);
	if (context->is_pooled)
		root_add(&plan->sandbox.root, ROOT_LINK, ROOT_SECRETS,
		         ROOT_TAKEN "/" TAKEN_SECRETS);
	plan_environment(plan, settings, context);
	api_keys_plan(plan, settings, apis);
	if (!plan->image)
		return 0;
	plan_image_follow_links(plan);
	TRY(plan_image_review(plan, settings, err));
	return settings->agent.json && !context->is_open ? playwright_check_node(plan, err) : 0;
}

void plan_free(struct plan *plan)
{
	list_free(&plan->command);
	sandbox_spec_free(&plan->sandbox);
	machine_free(&plan->machine);
	list_free(&plan->workspace_hidden);
	list_free(&plan->search_path);
	list_free(&plan->activation_scripts);
	list_free(&plan->notes);
	json_release(&plan->egress.settings);
	mem_release(&plan->tree);
	layers_close(&plan->folder);
	mem_release(&plan->home);
	mem_release(&plan->browser);
	mem_release(&plan->certificates);
}

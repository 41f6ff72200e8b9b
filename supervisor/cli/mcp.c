/* paddock mcp. The server, in mcp/, uses three kinds of open sandbox. This file makes their
 * profiles from the caller's one, and mcp_launcher.h starts the server and opens them for it. */
#include "policy/paths.h"
#include "sandbox/host/host.h"
#include "supervisor/caller/mode.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/advice.h"
#include "supervisor/cli/base.h"
#include "supervisor/cli/command.h"
#include "supervisor/cli/mcp_config.h"
#include "supervisor/cli/mcp_launcher.h"
#include "supervisor/cli/run_options.h"
#include "supervisor/common/install.h"
#include "supervisor/control/delegation.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/profile.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/record.h"

#include <string.h>

enum { MAX_NAMED_SITES = 50, DEFAULT_POOL_SIZE = 1 };

static const struct option mcp_options[] = {
	{"print-config", 0, NULL,
         "Print the entry for an assistant's settings, with these options"},
	{"base", 0, "NAME", "Take all settings from this base profile, as `job` does"},
	{"pool", 0, "0|1|2", "Keep this many browsers and code sandboxes ready; by default 1",
         "pool.size"},
	{.then = pool_option_table},
};

static const char *const kind_names[] = {
	[MCP_BROWSER] = "browser", [MCP_CODE] = "code", [MCP_SAVE] = "save"};

struct mcp {
	struct run_options options;
	struct owner submitter;
	char *spool, *folder;
};

static void free_mcp(struct mcp *mcp)
{
	json_release(&mcp->options.profile);
	json_release(&mcp->options.base);
	mem_release(&mcp->spool);
	mem_release(&mcp->folder);
}

/* It has the sites and the secrets, and publishes nothing. */
static cJSON *make_browser_profile(const struct mcp *mcp)
{
	static const char *const dropped[] = {"outputs", "command", "cdp", "agent"};
	cJSON *profile = cJSON_Duplicate(mcp->options.profile, true);
	AUTO_JSON cJSON *over = cJSON_Parse("{\"mounts\":[{\"to\":\"/opt/paddock-mcp\"}]}");
	for (size_t i = 0; i < COUNT_OF(dropped); i++)
		cJSON_DeleteItemFromObjectCaseSensitive(profile, dropped[i]);
	if (json_flag(profile, "debug") && mcp->options.out_dir)
		json_set_text(over, "debug", mcp->options.out_dir);
	json_set_flag(over, "require_browser_sandbox", true);
	json_set_text(json_first(json_get(over, "mounts")), "from", mcp->folder);
	profile_override(profile, over);
	return profile;
}

/* It has what the check of an output has: mounts, variables and limits, and no network or secret.
 */
static cJSON *make_offline_profile(const struct mcp *mcp)
{
	static const char *const kept[] = {"labels",        "pool",  "redact",
	                                   "redact_stdout", "waive", NULL};
	cJSON *profile = setting_select(profile_keys, mcp->options.profile, SETTING_FOR_CHECKS);
	AUTO_JSON cJSON *over = json_pick(mcp->options.profile, kept);
	json_set_text(over, "workdir", ROOT_DOWNLOADS);
	if (strcmp(json_text(profile, "seccomp", ""), "browser") == 0)
		json_set_text(over, "seccomp", "code");
	profile_override(profile, over);
	profile_complete(profile);
	return profile;
}

/* Each saved file is a publication of its own, so no rule can require another file beside it. */
static cJSON *make_saving_profile(const struct mcp *mcp)
{
	cJSON *profile = make_offline_profile(mcp);
	const cJSON *rules = json_get(mcp->options.profile, "outputs");
	if (rules)
		json_set(profile, "outputs", cJSON_Duplicate(rules, true));
	JSON_EACH (rule, json_get(profile, "outputs"))
		cJSON_DeleteItemFromObjectCaseSensitive(rule, "required");
	return profile;
}

static int open_sandbox(void *owner, enum mcp_kind kind)
{
	const struct mcp *mcp = owner;
	struct run_options options = mcp->options;
	options.is_pooled = kind == MCP_POOLED_BROWSER || kind == MCP_POOLED_CODE;
	if (options.is_pooled)
		kind = kind == MCP_POOLED_BROWSER ? MCP_BROWSER : MCP_CODE;
	AUTO_JSON cJSON *profile = kind == MCP_BROWSER ? make_browser_profile(mcp)
	                           : kind == MCP_CODE  ? make_offline_profile(mcp)
	                                               : make_saving_profile(mcp);
	AUTO_FREE char *random = record_new_id();
	AUTO_FREE char *id =
		mem_format("%s-%s-%s", options.id ? options.id : "mcp", kind_names[kind], random);
	if (options.is_pooled)
		profile_complete_pool(profile);
	options.id = id;
	options.profile = profile;
	options.out_dir = kind == MCP_SAVE ? options.out_dir : NULL;
	options.stop_mark = stop_mark_read(options.submitter ? options.submitter->uid : 0);
	if (kind != MCP_BROWSER)
		options.result_file = NULL;
	return run_perform(&options);
}

static char *reword_advice(const char *text)
{
	return advice_as_keys(text, &(struct option){0});
}

static int check_arguments(const struct arguments *arguments, struct error *err)
{
	static const char *const unfit[] = {"detach", "tty", "cdp", "workspace", "raw"};
	const char *profile = options_get(arguments, "profile");
	for (size_t i = 0; i < COUNT_OF(unfit); i++)
		if (options_get(arguments, unfit[i]))
			return error_invalid(err, "--%s is not for `paddock mcp`", unfit[i]);
	if (profile && strcmp(profile, "-") == 0)
		return error_invalid(err,
		                     "standard input is the client's; name the profile's file");
	if (options_get(arguments, "base") &&
	    arguments->count > 1U + !!options_get(arguments, "print-config"))
		return error_set(
			err, EPERM,
			"--base takes no other option, since the base profile has all settings");
	return 0;
}

static int load(const struct arguments *arguments, struct mcp *mcp, struct error *err)
{
	struct run_options *options = &mcp->options;
	const char *base = options_get(arguments, "base");
	*options = run_options_read(arguments);
	options->is_open = options->detached = options->connects = options->is_for_model = true;
	if (!options_get(arguments, "profile"))
		options->profile_name = base ? base : "browser";
	if (!base)
		return run_options_load_profile(arguments, options, err);
	options->submitter = base_take_submitter(&mcp->submitter);
	options->reword_advice = reword_advice;
	TRY(base_load(options, err));
	return base_choose_spool(options, &mcp->spool, err);
}

/* What the server tells the model of its sandboxes. */
static cJSON *describe(const struct run_options *options)
{
	cJSON *settings = cJSON_CreateObject();
	cJSON *sites = cJSON_AddArrayToObject(settings, "sites"),
	      *patterns = cJSON_AddArrayToObject(settings, "patterns");
	JSON_EACH (site, json_get(options->profile, "network.allow"))
		if (json_length(sites) < MAX_NAMED_SITES)
			cJSON_AddItemToArray(
				sites,
				json_new_text(json_text(site, "host", cJSON_GetStringValue(site))));
	if (json_flag(options->profile, "network.allow_public"))
		cJSON_AddItemToArray(sites, json_new_text("any public host, with https"));
	JSON_EACH (rule, json_get(options->profile, "outputs"))
		cJSON_AddItemToArray(patterns, json_new_text(json_text(rule, "match", "")));
	json_set_flag(settings, "publishes", options->out_dir);
	json_set_flag(settings, "keeps_login", json_get(options->profile, "login"));
	json_set_flag(settings, "has_secret_env",
	              json_first(json_get(options->profile, "secret_env")));
	const cJSON *pool_size = json_get(options->profile, "pool.size");
	json_set_count(settings, "pool_size",
	               pool_size ? (uint64_t)pool_size->valuedouble : DEFAULT_POOL_SIZE);
	json_set_text(settings, "command",
	              host_current()->is_rootless ? "paddock" : "sudo paddock");
	json_set_text(settings, "version", PADDOCK_VERSION);
	return settings;
}

/* Whether sandboxes with these options could start, as this process is now. */
static int check_mode(const struct run_options *options, struct error *err)
{
	AUTO_DELEGATION struct delegation delegation = {0};
	TRY(mode_check(err));
	return delegation_find(options->cgroup_parent, json_text(options->profile, "waive", NULL),
	                       &delegation, err);
}

static int check_base(const struct arguments *arguments, struct error *err)
{
	if (options_get(arguments, "base") && host_current()->is_rootless)
		return error_set(err, EPERM, "--base needs root; run it with sudo");
	return 0;
}

/* The settings are refused now, and not first in the assistant. A base is for root to read. */
static int print_config(const struct arguments *arguments, struct error *err)
{
	AUTO(free_mcp) struct mcp mcp = {0};
	if (!options_get(arguments, "base"))
		TRY(load(arguments, &mcp, err));
	struct error why_sudo;
	bool is_ready =
		check_base(arguments, &why_sudo) == 0 && check_mode(&mcp.options, &why_sudo) == 0;
	TRY(mcp_config_print(arguments, is_ready && host_current()->is_rootless, err));
	if (!is_ready && !options_get(arguments, "base"))
		say("these entries use sudo: %s", why_sudo.text);
	return 0;
}

static int serve(const struct arguments *arguments, struct error *err)
{
	AUTO(free_mcp) struct mcp mcp = {.folder = install_data_folder("mcp", "dist/main.js")};
	TRY(check_base(arguments, err));
	TRY(mode_check(err));
	if (!mcp.folder)
		return error_set(
			err, ENOENT,
			"the MCP server is not built; run `make agent`, or install.sh --agent");
	TRY(load(arguments, &mcp, err));
	TRY(check_mode(&mcp.options, err));
	if (!json_get(mcp.options.profile, "browser") ||
	    cJSON_IsFalse(json_get(mcp.options.profile, "browser")))
		return error_invalid(
			err, "the profile has no browser; give it \"extends\": \"browser\"");
	if (json_get(mcp.options.profile, "workspace"))
		return error_invalid(
			err, "a workspace is not for `paddock mcp`; mount the folder instead");
	AUTO_JSON cJSON *settings = describe(&mcp.options);
	return mcp_launch(&(struct mcp_launch){.folder = mcp.folder,
	                                       .settings = settings,
	                                       .open_sandbox = open_sandbox,
	                                       .owner = &mcp},
	                  err);
}

static int perform(const struct arguments *arguments)
{
	struct error err;
	int result = check_arguments(arguments, &err);
	if (result == 0)
		result = options_get(arguments, "print-config") ? print_config(arguments, &err)
		                                                : serve(arguments, &err);
	return result < 0 ? say_error(&err) : result;
}

const struct command command_mcp = {
	.name = "mcp",
	.usage = "[OPTIONS]",
	.summary = "Give an assistant a contained browser and interpreter, as an MCP server",
	.options = mcp_options,
	.perform = perform,
	.need = TRIES_A_MODE,
};

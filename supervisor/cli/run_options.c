#include "supervisor/cli/run_options.h"

#include "base/text.h"
#include "base/units.h"
#include "supervisor/caller/caller.h"
#include "supervisor/profile/keys.h"
#include "supervisor/profile/profile.h"

#include <string.h>

enum { MAX_LIST_FILE_SIZE = 4 * MIB, DEFAULT_GRACE_S = 2, DEBUG_GRACE_S = 15 };

const struct option run_option_table[] = {
	{"profile", 'p', "NAME|FILE|-",
         "The profile: code (default), browser, agent, desktop, or a file"},
	{"id", 0, "ID", "The run's id; generated if absent"},
	{"memory", 'm', "SIZE", "Limit memory; there is no swap", "limits.memory"},
	{"cpus", 0, "NUMBER", "Limit CPU time to this many processors", "limits.cpus"},
	{"pids-limit", 0, "NUMBER", "Limit the number of processes and threads", "limits.pids"},
	{"timeout", 0, "TIME", "Stop the run after this long", "limits.time"},
	{"idle", 0, "TIME", "End an open sandbox that has not been used for this long",
         "limits.idle"},
	{"grace", 0, "TIME", "Time between SIGTERM and SIGKILL when the run is stopped",
         "limits.grace"},
	{"waive", 0, "cpu|pids", "Without root, do without this limit if it cannot be applied",
         "waive"},
	{"max-download", 0, "SIZE", "Size of /downloads", "limits.downloads"},
	{"scratch", 0, "SIZE", "Size of the home, and of /tmp", "limits.scratch"},
	{"shm-size", 0, "SIZE", "Size of /dev/shm", "limits.shm"},
	{"env", 'e', "NAME[=VALUE]", "Set a variable, or pass the caller's", "env"},
	{"mount", 0, "SRC[:DST]", "Mount a directory or file of the host, read-only", "mounts"},
	{"workspace", 0, "DIR", "Show a writable copy at /workspace, and publish a patch",
         "workspace"},
	{"runtime", 0, "DIR", "Mount and activate a virtualenv, conda or nvm prefix", "runtimes"},
	{"root", 0, "DIR", "Use this tree as the root filesystem, not the host's", "root"},
	{"image", 0, "IMAGE", "Use this container image as the root filesystem", "image"},
	{"pull", 0, "missing|always|never", "When to fetch the image; by default if it is missing",
         "pull"},
	{"entrypoint", 0, "PROGRAM", "Run this in place of the image's entrypoint; '' for none",
         "entrypoint"},
	{"user", 'u', "USER[:GROUP]", "Run as this user of the image", "user"},
	{"writable-root", 0, NULL, "Let the payload change the image's files until the run ends",
         "writable_root"},
	{"browser", 0, "FILE", "The browser to use", "browser"},
	{"cdp", 0, NULL, "Start a browser inside, and give an address that drives it", "cdp"},
	{"login", 0, "FILE", "Keep the browser's login in this file between runs", "login"},
	{"seccomp", 0, "FILE", "A seccomp policy in Docker's format", "seccomp"},
	{"isolation", 0, "container|vm",
         "Share the host's kernel (default), or boot one for the run", "isolation"},
	{"vm-emulate", 0, NULL, "Emulate the virtual machine in software, and never use KVM",
         "vm.emulate"},
	{"vm-kernel", 0, "PATH", "The virtual machine's kernel: a prepared folder, or a file",
         "vm.kernel"},
	{"vm-qemu", 0, "FILE", "The QEMU to use", "vm.qemu"},
	{"workdir", 'w', "DIR", "The command's working directory", "workdir"},
	{"allow", 0, "RULE", "Allow a site, such as .example.com", "network.allow"},
	{"allow-file", 0, "FILE", "Allow the sites in a file, one a line", "network.allow"},
	{"allow-public", 0, NULL, "Allow every public host on port 443", "network.allow_public"},
	{"ask-hosts", 0, NULL, "Ask a person about each host that no rule covers",
         "network.ask_hosts"},
	{"deny", 0, "RULE", "Deny a site, whatever allows it", "network.deny"},
	{"resolve", 0, "NAME=ADDR", "Pin a name to an address, even a private one",
         "network.resolve"},
	{"allow-private", 0, "CIDR", "Let allowed names resolve to this private range",
         "network.private"},
	{"ca-file", 0, "FILE", "Trust these certificate authorities too", "network.ca_file"},
	{"publish", 0, "[HOSTPORT:]PORT", "Forward a port of the host's loopback to one inside",
         "network.publish"},
	{"max-transfer", 0, "SIZE", "Limit network traffic, sent and received together",
         "limits.transfer"},
	{"secret", 0, "NAME[=@FILE]", "Put a variable or file at /run/secrets/NAME", "secrets"},
	{"secret-env", 0, "NAME[=@FILE]", "Give a secret as the variable NAME and as a file",
         "secret_env"},
	{"redact", 0, "all|declared|none", "Which secrets are hidden on standard output",
         "redact_stdout"},
	{"keep", 0, "GLOB", "Require these files in /downloads, and publish them", "outputs"},
	{"out", 0, "DIR", "Publish the checked files in DIR/ID"},
	{"debug", 0, "DIR", "Add a writable /debug, and save its files in DIR", "debug"},
	{"record", 0, "off|failure|always", "When to keep frames of what the browser showed",
         "record"},
	{"record-to", 0, "RECIPIENT", "Encrypt the frames to this public key, with age",
         "record_to"},
	{"record-size", 0, "SIZE", "Keep the newest frames that fit in this size", "record_size"},
	{"label", 0, "KEY=VALUE", "Label the run", "labels"},
	{"again", 0, NULL, "Run although a run with this id has succeeded"},
	{"repeat-approved", 0, NULL, "Retry although an approved request may be sent twice"},
	{"raw", 0, NULL, "Do not filter standard output and error"},
	{"model", 0, "MODEL", "The agent's model, whose name picks the provider", "agent.model"},
	{"url", 0, "URL", "The page at which the agent starts", "agent.url"},
	{"task", 0, "TEXT", "What the agent is to do", "agent.task"},
	{"display", 0, NULL, "Give the payload a virtual X display", "display"},
	{"detach", 'd', NULL, "Print the id and return once the run is up"},
	{"tty", 't', NULL, "Give the payload a terminal of its own"},
	{"interactive", 'i', NULL, "No effect: standard input is passed on anyway"},
	{"cgroup-parent", 0, "CGROUP", "Make the run's cgroups beneath this one"},
	{"stop-file", 0, "FILE", "Stop when this file appears"},
	{"die-with", 0, "PID", "Stop when this process ends"},
	{"result", 0, "FILE", "Write a copy of the result here"},
	{"explain", 0, NULL, "Name each denied system call and host as it happens"},
	{"timings", 0, NULL, "Show where the time of the start and teardown went"},
	{"quiet", 'q', NULL, "Print only errors, and notices of altered or cut data"},
	{0},
};

const struct option pool_option_table[] = {
	{"warm-up-timeout", 0, "TIME", "End a pooled sandbox that is not ready after this long",
         "pool.warm_up"},
	{"max-age", 0, "TIME", "End a pooled sandbox that has waited this long", "pool.max_age"},
	{.then = run_option_table},
};

/* A value on the command line would show in every list of processes. */
static int spell_secret(const char *text, cJSON **out, struct error *err)
{
	const char *equals = strchr(text, '=');
	AUTO_FREE char *name = mem_strndup(text, strcspn(text, "="));
	if (equals && equals[1] != '@')
		return error_invalid(err,
		                     "write %.80s for a variable, or %.80s=@FILE; never the value",
		                     name, name);
	*out = cJSON_CreateObject();
	cJSON_AddStringToObject(cJSON_AddObjectToObject(*out, name), equals ? "file" : "env",
	                        equals ? equals + 2 : name);
	return 0;
}

/* What a profile would say for this key, where the command line says `text`. */
static int spell_as_json(const struct setting *key, const char *text, cJSON **out,
                         struct error *err)
{
	double number;
	if (key->read == setting_flag) {
		*out = cJSON_CreateTrue();
	} else if (key->read == setting_number || key->read == setting_count) {
		if (!units_parse_number(text, &number))
			return error_invalid(err, "\"%.80s\" is not a positive number", text);
		*out = cJSON_CreateNumber(number);
	} else if (key->fields == source_keys) {
		return spell_secret(text, out, err);
	} else if (key->shape == SETTING_MAP) {
		const char *equals = strchr(text, '=');
		if (!equals)
			return error_invalid(err, "\"%.80s\" has no \"=\"; write NAME=VALUE", text);
		AUTO_FREE char *name = mem_strndup(text, (size_t)(equals - text));
		*out = cJSON_CreateObject();
		cJSON_AddStringToObject(*out, name, equals + 1);
	} else {
		*out = key->shape == SETTING_LIST ? cJSON_CreateStringArray(&text, 1)
		                                  : cJSON_CreateString(text);
	}
	return 0;
}

/* Wraps `value` in one object for each part of the dotted `path`. */
static cJSON *nest(const char *path, cJSON *value)
{
	size_t length = strcspn(path, ".");
	AUTO_FREE char *name = mem_strndup(path, length);
	cJSON *object = cJSON_CreateObject();
	json_set(object, name, path[length] ? nest(path + length + 1, value) : value);
	return object;
}

static int apply_value(const char *path, const char *text, const char *base, cJSON *profile,
                       struct error *err)
{
	const struct setting *key = setting_find(profile_keys, path);
	AUTO_JSON cJSON *written = NULL;
	cJSON *value = NULL;
	TRY(spell_as_json(key, text, &written, err));
	TRY(setting_read((struct setting_input){key, written, base}, "", &value, err));
	AUTO_JSON cJSON *over = nest(path, value);
	profile_override(profile, over);
	return 0;
}

/* One value a line; "#" starts a comment. An empty file still gives the run a gate. */
static int apply_file(const char *path, const char *file, const char *base, cJSON *profile,
                      struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	TRY(file_read_text(file, MAX_LIST_FILE_SIZE, &text, err));
	AUTO_JSON cJSON *empty = nest(path, cJSON_CreateArray());
	profile_override(profile, empty);
	char *next = text.data;
	for (size_t number = 1; next && *next; number++) {
		size_t length = strcspn(next, "\r\n");
		AUTO_FREE char *line = mem_strndup(next, strcspn(next, "#\r\n"));
		AUTO_FREE char *value = text_trim(line);
		if (*value && apply_value(path, value, base, profile, err) < 0)
			return error_context(err, "%s, line %zu", file, number);
		next += length +
		        (text_starts_with(next + length, "\r\n") ? 2 : next[length] != '\0');
	}
	return 0;
}

static int apply_option(const struct given *given, const char *base, cJSON *profile,
                        struct error *err)
{
	const char *name = given->option->name, *path = given->option->key;
	if (strcmp(name, "env") == 0 && !strchr(given->value, '='))
		path = "pass_env";
	int result = strcmp(name, "allow-file") == 0
	                     ? apply_file(path, given->value, base, profile, err)
	                     : apply_value(path, given->value, base, profile, err);
	return result < 0 ? error_context(err, "--%s", name) : 0;
}

int run_options_apply(const struct arguments *arguments, cJSON *profile, struct error *err)
{
	AUTO_FREE char *base = caller_directory();
	AUTO_LIST struct list entrypoint = {0};
	for (const struct given *given = arguments->given;
	     given < arguments->given + arguments->count; given++) {
		if (given->option->key)
			TRY(apply_option(given, base, profile, err));
		if (strcmp(given->option->name, "entrypoint") == 0)
			list_add(&entrypoint, given->value);
	}
	/* Each --entrypoint is one word, and together they replace the profile's. */
	if (entrypoint.count)
		json_set(profile, "entrypoint", json_new_strings(&entrypoint));
	return 0;
}

void run_options_extend_grace(cJSON *profile, bool overrules_profile)
{
	const cJSON *debug = json_get(profile, "debug");
	double grace = json_number(profile, "limits.grace");
	if (debug && !cJSON_IsFalse(debug) &&
	    (overrules_profile ? grace < DEBUG_GRACE_S : grace == DEFAULT_GRACE_S))
		json_set_count(json_get(profile, "limits"), "grace", DEBUG_GRACE_S);
}

int run_options_load_profile(const struct arguments *arguments, struct run_options *options,
                             struct error *err)
{
	TRY((options->is_open ? profile_load_open : profile_load)(options->profile_name,
	                                                          &options->profile, err));
	TRY(run_options_apply(arguments, options->profile, err));
	/* A workspace brings a working directory, which must not take the place of this one. */
	if (options_get(arguments, "workdir"))
		TRY(apply_value("workdir", options_get(arguments, "workdir"), "/", options->profile,
		                err));
	profile_complete(options->profile);
	if (options->is_pooled)
		profile_complete_pool(options->profile);
	if (!options_get(arguments, "grace"))
		run_options_extend_grace(options->profile, options_get(arguments, "debug"));
	const struct list *command = &arguments->operands;
	if (command->count)
		json_set(options->profile, "command",
		         cJSON_CreateStringArray((const char **)command->items,
		                                 (int)command->count));
	return 0;
}

struct run_options run_options_read(const struct arguments *arguments)
{
	const char *profile = options_get(arguments, "profile");
	const char *usual = options_get(arguments, "cdp") ? "browser" : PROFILE_DEFAULT;
	return (struct run_options){
		.profile_name = profile ? profile : usual,
		.id = options_get(arguments, "id"),
		.result_file = options_get(arguments, "result"),
		.stop_file = options_get(arguments, "stop-file"),
		.dies_with = options_get(arguments, "die-with"),
		.cgroup_parent = options_get(arguments, "cgroup-parent"),
		.out_dir = options_get(arguments, "out"),
		.detached = options_get(arguments, "detach"),
		.again = options_get(arguments, "again"),
		.repeats_approved = options_get(arguments, "repeat-approved"),
		.stop_mark = stop_mark_read(0),
		.raw = options_get(arguments, "raw"),
		.terminal = options_get(arguments, "tty"),
		.explain = options_get(arguments, "explain"),
		.timings = options_get(arguments, "timings"),
		.quiet = options_get(arguments, "quiet"),
	};
}

#include "supervisor/run/vault.h"

#include "base/clock.h"
#include "base/fd.h"
#include "policy/api_key.h"
#include "protocol/gate.h"
#include "supervisor/caller/user_command.h"
#include "supervisor/profile/variables.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	READ_TIMEOUT_MS = 60000,
	/* Other text is not taken for a copy of a secret that is shorter than this. */
	MIN_DISTINCT_LENGTH = 12,
};

enum { VAULT_STORED = MESSAGE_FAILED + 1 };

struct vault {
	const struct run_context *context;
	const struct secrets *secrets;
	struct run_spec *spec;
	int file;
	/* The payload's command or variables hold one of the values. */
	bool payload_has_one;
};

struct item {
	/* Its name in the vault: an API's place in the list, or GATE_VAULT_PROXY. */
	const char *name;
	struct source_settings source;
	/* What the source's command has printed, or -1 if it has no command. */
	int printed;
};

static bool holds_copy(const char *text, const char *secret)
{
	return strlen(secret) < MIN_DISTINCT_LENGTH ? strcmp(text, secret) == 0
	                                            : strstr(text, secret) != NULL;
}

static int read_value(const struct item *item, char **value, struct error *err)
{
	AUTO_FREE char *text = NULL;
	if (item->printed >= 0)
		text = api_key_read_printed(item->printed);
	else
		TRY(secret_read(&item->source, &text, err));
	if (strcmp(item->name, GATE_VAULT_PROXY) == 0) {
		*value = mem_take(&text);
		return strchr(*value, ':') ? 0
		                           : error_invalid(err, "the value must be USER:PASSWORD");
	}
	return api_key_parse(text, value, err);
}

static bool payload_is_given(const struct plan *plan, const char *value)
{
	for (size_t i = 0; i < plan->command.count; i++)
		if (holds_copy(plan->command.items[i], value))
			return true;
	for (size_t i = 0; i < plan->sandbox.environment.count; i++)
		if (holds_copy(strchr(plan->sandbox.environment.items[i], '=') + 1, value))
			return true;
	return false;
}

/* The child. Its VAULT_STORED carries a file with the value if the payload is given that anyway. */
static _Noreturn void store_value(const struct vault *vault, const struct item *item, int channel)
{
	struct error err;
	char *value = NULL;
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	if (read_value(item, &value, &err) < 0)
		message_fail(channel, &err);
	cJSON *entry = cJSON_CreateObject();
	json_set_text(entry, item->name, value);
	char *line = json_format(entry, false);
	bool given = payload_is_given(vault->context->plan, value);
	int copy = given ? fd_from_memory(value, strlen(value)) : -1;
	if ((given && copy < 0) || fd_write_all(vault->file, line, strlen(line)) < 0) {
		error_fill(&err, 0, "cannot keep it for the gate");
		message_fail(channel, &err);
	}
	message_send(channel, &(struct message){VAULT_STORED}, copy);
	_exit(0);
}

static int await(const struct vault *vault, int fd, struct error *err)
{
	const struct run_context *context = vault->context;
	return sink_await(context->sink, context->loop, fd, clock_monotonic_ms() + READ_TIMEOUT_MS,
	                  err);
}

/* Returns 1 if the payload is given the value. */
static int store_in_child(struct vault *vault, const struct item *item, struct error *err)
{
	int pair[2];
	TRY(message_pair(pair, err));
	AUTO(child_dismiss) struct child child = {.pidfd = -1, .channel = pair[0]};
	if ((child.pid = fork()) == 0)
		store_value(vault, item, pair[1]);
	fd_close(&pair[1]);
	if (child.pid < 0)
		return error_system(err, "cannot start a process to read it");
	TRY(await(vault, child.channel, err));
	struct message message;
	AUTO_CLOSE int copy = -1;
	AUTO_BUFFER struct buffer value = {0};
	if (message_receive(child.channel, &message, &copy, 0) <= 0)
		return error_set(err, EIO, "the process that was to read it died");
	if (message.type == MESSAGE_FAILED)
		return error_set(err, EIO, "%s", message.text);
	if (copy < 0)
		return 0;
	if (fd_read_all(copy, SIZE_MAX - 1, &value) < 0)
		return error_system(err, "cannot read it");
	secrets_hide(vault->secrets, buffer_text(&value));
	vault->payload_has_one = true;
	return 1;
}

/* Returns the command's standard output. A key fits the pipe, so the command can exit first. */
static int run_key_command(const struct vault *vault, const struct key_source_settings *source,
                           struct host_command *command, struct error *err)
{
	struct child child = CHILD_NONE;
	if (source->env || source->file || source->credential)
		return error_invalid(
			err, "give only one of \"env\", \"file\", \"credential\" and \"command\"");
	TRY(user_command_prepare(&source->command, source->user, command, err));
	AUTO_CLOSE int no_input = fd_from_memory("", 0);
	TRY(host_command_start(command, no_input, STDERR_FILENO, &child, err));
	int waited = await(vault, child.pidfd, err);
	AUTO_CLOSE int printed = fd_take(&child.channel);
	int status = host_command_finish(&child);
	if (waited == -ETIMEDOUT)
		return error_set(err, EIO, "its command took more than a minute");
	TRY(waited);
	return status ? error_set(err, EIO, "its command failed") : fd_take(&printed);
}

static int store_api_key(struct vault *vault, const struct api_settings *api, struct error *err)
{
	const struct key_source_settings *key = &api->key;
	ptrdiff_t place = api - vault->context->settings->apis.items;
	AUTO_FREE char *name = mem_format("%td", place);
	AUTO_CLOSE int printed = -1;
	if (key->command.count)
		TRY(printed = run_key_command(vault, key,
		                              &vault->spec->hooks[HOOK_FIRST_KEY + place], err));
	struct item item = {
		.name = name,
		.source = {.env = key->env, .file = key->file, .credential = key->credential},
		.printed = printed};
	return store_in_child(vault, &item, err);
}

/* Stores the keys that come from commands, or the others. */
static int store_api_keys(struct vault *vault, bool from_commands, struct error *err)
{
	EACH (api, vault->context->settings->apis) {
		if (!api->key.json || from_commands != (api->key.command.count > 0))
			continue;
		int given = store_api_key(vault, api, err);
		if (given < 0)
			return error_context(err, "the key for %s", api->host);
		if (given)
			sink_note(vault->context->sink,
			          "warning: the payload's command or variables hold the key for %s",
			          api->host);
	}
	return 0;
}

/* With `copies`, also erases each other variable that holds the same value. `name` may be NULL. */
static void erase_variable(const char *name, bool copies)
{
	const char *value = name ? getenv(name) : NULL;
	if (!value)
		return;
	AUTO_LIST struct list names = {0};
	list_add(&names, name);
	for (char **entry = environ; copies && *value && *entry; entry++) {
		const char *equals = strchr(*entry, '=');
		if (equals && holds_copy(equals + 1, value))
			list_format(&names, "%.*s", (int)(equals - *entry), *entry);
	}
	/* unsetenv alone would leave the value in memory, and in /proc/PID/environ. */
	for (size_t i = 0; i < names.count; i++) {
		char *held = getenv(names.items[i]);
		unsetenv(names.items[i]);
		if (held)
			explicit_bzero(held, strlen(held));
	}
}

static void erase_passed_secrets(const struct profile_settings *settings)
{
	EACH (name, settings->pass_env)
		if (variable_name_suggests_secret(*name))
			erase_variable(*name, false);
}

static void erase_declared_secrets(const struct profile_settings *settings)
{
	AUTO_DECLARED struct declared_secrets declared = secrets_declared(settings);
	EACH (source, declared)
		erase_variable(source->env, true);
	EACH (api, settings->apis)
		erase_variable(api->key.env, true);
	erase_variable(settings->network.upstream_proxy.auth.env, true);
}

void vault_erase_variables(const struct profile_settings *settings)
{
	erase_declared_secrets(settings);
	erase_passed_secrets(settings);
}

int vault_fill(const struct run_context *context, const struct secrets *secrets,
               struct run_spec *spec, int *file, struct error *err)
{
	const struct profile_settings *settings = context->settings;
	const struct source_settings *proxy = &settings->network.upstream_proxy.auth;
	if ((proxy->json || settings->apis.count) &&
	    (*file = memfd_create("paddock", MFD_CLOEXEC)) < 0)
		return error_system(err, "cannot make a file in memory for the keys");
	struct vault vault = {.context = context, .secrets = secrets, .spec = spec, .file = *file};
	if (proxy->json &&
	    store_in_child(&vault, &(struct item){GATE_VAULT_PROXY, *proxy, -1}, err) < 0)
		return error_context(err, "network.upstream_proxy.auth");
	TRY(store_api_keys(&vault, false, err));
	erase_declared_secrets(settings);
	TRY(store_api_keys(&vault, true, err));
	/* A key command may need one of these to get its key. An approval command does not. */
	erase_passed_secrets(settings);
	if (*file >= 0 && lseek(*file, 0, SEEK_SET) < 0)
		return error_system(err, "cannot keep the keys for the gate");
	return vault.payload_has_one;
}

#include "supervisor/cli/mcp_config.h"

#include "base/buffer.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/mode.h"
#include "supervisor/image/name.h"
#include "supervisor/profile/profile.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./@+-"

/* Where the path starts in an option's value, or NULL if that has none. */
static const char *find_path(const struct given *given)
{
	const char *name = given->option->name, *kind = given->option->value,
		   *secret = strstr(given->value, "=@");
	if (text_starts_with(name, "secret"))
		return secret ? secret + strlen("=@") : NULL;
	if (strcmp(name, "profile") == 0 || strcmp(name, "seccomp") == 0)
		return profile_builtin_name(given->value) ? NULL : given->value;
	AUTO_FREE char *image_path =
		strcmp(name, "image") == 0 ? image_name_path(given->value) : NULL;
	if (image_path)
		return strchr(given->value, ':') + 1;
	bool is_path =
		strcmp(kind, "FILE") == 0 || strcmp(kind, "DIR") == 0 || strcmp(name, "mount") == 0;
	return is_path && strcmp(name, "workdir") != 0 ? given->value : NULL;
}

/* An assistant starts its servers in a folder of its own choice. */
static char *make_absolute(const struct given *given)
{
	const char *path = find_path(given);
	if (!path)
		return mem_strdup(given->value);
	AUTO_FREE char *here = caller_directory();
	AUTO_FREE char *whole =
		caller_path(here, path + (text_starts_with(path, "./") ? strlen("./") : 0));
	return mem_format("%.*s%s", (int)(path - given->value), given->value, whole);
}

static void add_options(const struct arguments *arguments, struct list *words)
{
	for (const struct given *given = arguments->given;
	     given < arguments->given + arguments->count; given++) {
		AUTO_FREE char *value = given->option->value ? make_absolute(given) : NULL;
		if (strcmp(given->option->name, "print-config") != 0)
			list_format(words, "--%s", given->option->name);
		if (value)
			list_add(words, value);
	}
}

/* A backslash keeps a character plain both for a shell and for sudoers, where quotes do not. */
static char *join_escaped(const struct list *words, size_t first)
{
	struct buffer text = {0};
	for (size_t i = first; i < words->count; i++) {
		buffer_add_text(&text, i == first ? "" : " ");
		for (const char *at = words->items[i]; *at; at++)
			buffer_format(&text, "%s%c", strchr(PLAIN, *at) || *at & 0x80 ? "" : "\\",
			              *at);
	}
	return buffer_take(&text);
}

/* A list of strings is the same in JSON and in TOML. */
static void print_entries(const struct list *words)
{
	AUTO_FREE char *line = join_escaped(words, 0);
	AUTO_JSON cJSON *rest = json_new_strings(words);
	AUTO_JSON cJSON *first = cJSON_DetachItemFromArray(rest, 0);
	AUTO_FREE char *command = mem_check(cJSON_PrintUnformatted(first));
	AUTO_FREE char *args = mem_check(cJSON_Print(rest));
	printf("# Claude Code: run this.\nclaude mcp add paddock -- %s\n\n", line);
	printf("# Codex: add this to ~/.codex/config.toml.\n[mcp_servers.paddock]\ncommand = "
	       "%s\nargs = %s\n\n",
	       command, args);
	printf("# Another client: add this to its JSON settings.\n{\"mcpServers\": {\"paddock\": "
	       "{\"command\": %s, \"args\": %s}}}\n",
	       command, args);
}

int mcp_config_print(const struct arguments *arguments, bool is_rootless, struct error *err)
{
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	if (!self)
		return error_system(err, "cannot read /proc/self/exe");
	struct owner caller = caller_owner();
	/* The user who will need sudo, or 0. */
	uid_t uid = is_rootless ? 0 : caller.uid == OWNER_UNCHANGED.uid ? mode_user() : caller.uid;
	AUTO_LIST struct list words =
		uid ? list_of("sudo", "-n", self, "mcp", NULL) : list_of(self, "mcp", NULL);
	add_options(arguments, &words);
	print_entries(&words);
	const struct passwd *account = uid ? getpwuid(uid) : NULL;
	AUTO_FREE char *granted = join_escaped(&words, 2);
	if (account)
		printf("\n# An assistant cannot type a password. Add this with `sudo visudo -f "
		       "/etc/sudoers.d/paddock-mcp`.\n%s ALL = (root) NOPASSWD: %s\n",
		       account->pw_name, granted);
	return 0;
}

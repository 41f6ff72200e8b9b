#include "supervisor/caller/user_command.h"

#include "base/text.h"
#include "protocol/rootless.h"
#include "sandbox/host/host.h"
#include "sandbox/program.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/mode.h"
#include "supervisor/common/install.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int check_program(const char *name, struct error *err)
{
	const char *path = getenv("PATH");
	AUTO_FREE char *program = strchr(name, '/')
	                                  ? mem_strdup(name)
	                                  : program_search(name, path ? path : "/usr/bin:/bin");
	if (!program || access(program, X_OK) < 0)
		return error_set(err, ENOENT, "cannot run %s: it is missing or not executable",
		                 name);
	return 0;
}

static void set_environment(struct host_command *command, const struct passwd *account)
{
	for (char **entry = environ; *entry; entry++)
		if (!text_starts_with(*entry, "HOME=") && !text_starts_with(*entry, "USER="))
			list_add(&command->environment, *entry);
	list_format(&command->environment, "HOME=%s", account ? account->pw_dir : "/");
	list_format(&command->environment, "USER=%s", account ? account->pw_name : "");
}

/* Without root there is one user, whose groups this process still has. */
static int prepare_rootless(const struct list *words, const char *user,
                            struct host_command *command, struct error *err)
{
	const struct passwd *account = user ? getpwnam(user) : NULL;
	if (user && (!account || account->pw_uid != mode_user()))
		return error_set(err, EPERM,
		                 "only root can run a command as the user %s; leave \"user\" out, "
		                 "or run Paddock with sudo",
		                 user);
	AUTO_FREE char *program = install_find_program(ROOTLESS_PROGRAM, err);
	if (!program)
		return error_result(err);
	command->keeps_ids = true;
	command->words = list_of(program, ROOTLESS_AS_USER, NULL);
	list_add_all(&command->words, words);
	for (char **entry = environ; *entry; entry++)
		list_add(&command->environment, *entry);
	return 0;
}

int user_command_prepare(const struct list *words, const char *user, struct host_command *command,
                         struct error *err)
{
	TRY(check_program(words->items[0], err));
	if (host_current()->is_rootless)
		return prepare_rootless(words, user, command, err);
	struct owner caller = caller_owner();
	command->uid = caller.uid == OWNER_UNCHANGED.uid ? 0 : caller.uid;
	command->gid = caller.gid == OWNER_UNCHANGED.gid ? command->uid : caller.gid;
	const struct passwd *account = user ? getpwnam(user) : getpwuid(command->uid);
	if (user && !account)
		return error_set(err, ENOENT, "there is no user called %s", user);
	list_add_all(&command->words, words);
	set_environment(command, account);
	if (!account)
		return 0;
	command->uid = account->pw_uid;
	command->gid = account->pw_gid;
	int count = NGROUPS_MAX;
	command->groups = mem_resize(NULL, NGROUPS_MAX, sizeof *command->groups);
	if (getgrouplist(account->pw_name, account->pw_gid, command->groups, &count) < 0)
		return error_set(err, E2BIG, "the user with uid %u is in too many groups",
		                 command->uid);
	command->group_count = (size_t)count;
	return 0;
}

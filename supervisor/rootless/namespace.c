#include "supervisor/rootless/namespace.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "sandbox/program.h"
#include "supervisor/common/outer_id.h"
#include "supervisor/rootless/subordinates.h"

#include <fcntl.h>
#include <pwd.h>
#include <sched.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { UIDS, GIDS, KINDS };

static const char *const mappers[KINDS] = {"newuidmap", "newgidmap"};

/* What is to be mapped: for each kind, the program that may do it and its arguments. */
struct maps {
	char *programs[KINDS];
	struct list ranges[KINDS];
};

static void free_maps(struct maps *maps)
{
	for (size_t kind = 0; kind < KINDS; kind++) {
		mem_release(&maps->programs[kind]);
		list_free(&maps->ranges[kind]);
	}
}

static int find_ranges(struct maps *maps, struct error *err)
{
	static const char *const files[KINDS] = {"/etc/subuid", "/etc/subgid"};
	const struct passwd *account = getpwuid(getuid());
	if (!account)
		return error_set(err, ENOENT,
		                 "uid %u has no account, which newuidmap needs; add one with `sudo "
		                 "useradd --uid %u NAME`",
		                 getuid(), getuid());
	AUTO_BUFFER struct buffer both = {0};
	const char *lacking = NULL;
	for (size_t kind = 0; kind < KINDS; kind++) {
		size_t start = both.length;
		if (file_read(AT_FDCWD, files[kind], 256 * MIB, &both) < 0 && errno != ENOENT)
			return error_system(err, "cannot read %s", files[kind]);
		buffer_add_text(&both, "\n");
		if (!subordinates_map(both.data + start, account,
		                      kind == UIDS ? getuid() : getgid(), &maps->ranges[kind]))
			lacking = lacking ? lacking : files[kind];
	}
	if (!lacking)
		return 0;
	uint64_t first = subordinates_find_free(both.data), last = first + ROOTLESS_IDS - 1;
	return error_set(
		err, EPERM,
		"%s needs %d subordinate ids in %s; run `sudo touch /etc/subuid /etc/subgid && "
		"sudo usermod --add-subuids %lu-%lu --add-subgids %lu-%lu %s`",
		account->pw_name, ROOTLESS_IDS, lacking, first, last, first, last,
		account->pw_name);
}

static const char *install_command(void)
{
	if (file_exists(AT_FDCWD, "/usr/bin/dnf"))
		return "dnf install shadow-utils";
	if (file_exists(AT_FDCWD, "/usr/bin/pacman"))
		return "pacman -S shadow";
	return file_exists(AT_FDCWD, "/usr/bin/zypper") ? "zypper install shadow"
	                                                : "apt-get install uidmap";
}

static int find_programs(struct maps *maps, struct error *err)
{
	AUTO_FREE char *folders =
		mem_format("/usr/bin:%s", getenv("PATH") ? getenv("PATH") : "/bin");
	for (size_t kind = 0; kind < KINDS; kind++) {
		maps->programs[kind] = program_search(mappers[kind], folders);
		if (maps->programs[kind])
			continue;
		error_fill(err, ENOENT, "%s is not installed; run `sudo %s`", mappers[kind],
		           install_command());
		return -ENOENT;
	}
	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
		return error_set(
			err, EPERM,
			"newuidmap cannot work under no_new_privs, which the program that started "
			"Paddock has set; start it outside that program's sandbox");
	return 0;
}

static bool has_setting(const char *name, const char *value)
{
	AUTO_FREE char *path = mem_format("/proc/sys/%s", name);
	AUTO_BUFFER struct buffer text = {0};
	return file_read(AT_FDCWD, path, KIB, &text) == 0 &&
	       text_starts_with(buffer_text(&text), value);
}

static int explain_refusal(int cause, const char *front, struct error *err)
{
	if (has_setting("user/max_user_namespaces", "0\n"))
		return error_set(err, cause,
		                 "user namespaces are turned off; run `sudo sysctl "
		                 "user.max_user_namespaces=15000`");
	if (has_setting("kernel/unprivileged_userns_clone", "0"))
		return error_set(err, cause,
		                 "user namespaces are for root alone; run `sudo sysctl "
		                 "kernel.unprivileged_userns_clone=1`");
	if (has_setting("kernel/apparmor_restrict_unprivileged_userns", "1"))
		return error_set(err, cause,
		                 "AppArmor restricts user namespaces; run `echo 'abi <abi/4.0>, "
		                 "profile paddock-%u \"%s\" flags=(unconfined) { userns, }' | "
		                 "sudo tee /etc/apparmor.d/paddock-%u && sudo apparmor_parser -r "
		                 "/etc/apparmor.d/paddock-%u`",
		                 getuid(), front, getuid(), getuid());
	errno = cause;
	error_fill(err, 0, "cannot make a user namespace");
	return error_remedy(err, "a container or a chroot around Paddock may forbid it");
}

/* The namespace is made in a child, so that a failure leaves this process as it was. The child
 * lives until its channel closes. Under AppArmor's restriction, its second step is the one to fail.
 */
static int start_holder(struct child *holder, const char *front, struct error *err)
{
	int pair[2], cause = 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ||
	    (holder->pid = fork()) < 0)
		return error_system(err, "cannot start a process");
	if (holder->pid == 0) {
		close(pair[0]);
		cause = unshare(CLONE_NEWUSER) < 0 || unshare(CLONE_NEWUTS) < 0 ? errno : 0;
		_exit(write(pair[1], &cause, sizeof cause) < 0 || read(pair[1], &cause, 1) < 0);
	}
	close(pair[1]);
	holder->channel = pair[0];
	if (read(holder->channel, &cause, sizeof cause) != sizeof cause)
		return error_set(err, ECHILD, "the process that makes a user namespace has died");
	return cause ? explain_refusal(cause, front, err) : 0;
}

static int start_mapper(const struct maps *maps, size_t kind, pid_t holder, int errors,
                        struct child *mapper)
{
	AUTO_LIST struct list words = list_of(mappers[kind], NULL);
	list_format(&words, "%d", holder);
	list_add_all(&words, &maps->ranges[kind]);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	int failure = posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
	if (!failure)
		failure = posix_spawn(&mapper->pid, maps->programs[kind], &actions, NULL,
		                      words.items, (char *[]){NULL});
	posix_spawn_file_actions_destroy(&actions);
	return -(errno = failure);
}

/* The two programs run side by side. */
static int write_maps(const struct maps *maps, pid_t holder, struct error *err)
{
	AUTO(child_dismiss) struct child of_uids = CHILD_NONE;
	AUTO(child_dismiss) struct child of_gids = CHILD_NONE;
	AUTO_CLOSE int errors = fd_from_memory("", 0);
	if (errors < 0 || fcntl(errors, F_SETFL, O_APPEND) < 0 ||
	    start_mapper(maps, UIDS, holder, errors, &of_uids) < 0 ||
	    start_mapper(maps, GIDS, holder, errors, &of_gids) < 0)
		return error_system(err, "cannot run %s and %s", maps->programs[UIDS],
		                    maps->programs[GIDS]);
	if (child_reap(&of_uids) == 0 && child_reap(&of_gids) == 0)
		return 0;
	char said[512] = "";
	bool has_said = pread(errors, said, sizeof said - 1, 0) > 0;
	return error_set(err, EPERM,
	                 "cannot map the subordinate ids (%.*s); %s and %s must be setuid root, "
	                 "and your group must be your account's own",
	                 (int)strcspn(said, "\n"), has_said ? said : "", maps->programs[UIDS],
	                 maps->programs[GIDS]);
}

int namespace_enter(const char *front, struct error *err)
{
	AUTO(free_maps) struct maps maps = {0};
	AUTO(child_dismiss) struct child holder = CHILD_NONE;
	TRY(find_programs(&maps, err));
	TRY(find_ranges(&maps, err));
	TRY(start_holder(&holder, front, err));
	TRY(write_maps(&maps, holder.pid, err));
	AUTO_FREE char *path = mem_format("/proc/%d/ns/user", holder.pid);
	AUTO_CLOSE int users = open(path, O_RDONLY | O_CLOEXEC);
	if (users < 0 || setns(users, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)
		return error_system(err, "cannot enter the new namespaces");
	return 0;
}

int namespace_show_own_ids(struct error *err)
{
	AUTO_FREE char *uids = mem_format("%u 0 1", outer_id("uid_map"));
	AUTO_FREE char *gids = mem_format("%u 0 1", outer_id("gid_map"));
	if (unshare(CLONE_NEWUSER) < 0 || file_put(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
	    file_put(AT_FDCWD, "/proc/self/uid_map", uids) < 0 ||
	    file_put(AT_FDCWD, "/proc/self/gid_map", gids) < 0)
		return error_system(err, "cannot take the user's own ids");
	return 0;
}

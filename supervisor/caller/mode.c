#include "supervisor/caller/mode.h"

#include "base/file.h"
#include "base/path.h"
#include "protocol/rootless.h"
#include "sandbox/host/host.h"
#include "supervisor/common/install.h"
#include "supervisor/common/outer_id.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The control sockets are in it, and the path of a socket has at most 107 bytes. */
enum { MAX_RUNTIME_DIR = 80 };

/* The variable alone proves nothing: the kernel must agree that uid 0 is somebody else. */
static bool has_entered(void)
{
	return getenv(ROOTLESS_VARIABLE) && getuid() == 0 && outer_id("uid_map") != 0;
}

uid_t mode_user(void)
{
	if (!host_current()->is_rootless)
		return 0;
	return getuid() ? getuid() : outer_id("uid_map");
}

static bool is_own_folder(const char *path)
{
	struct stat status;
	return path && *path == '/' && lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	       status.st_uid == getuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* An assistant may start its servers with no XDG variable, and the user's shell must still find
 * their runs. So the login's own folder comes first. */
static char *choose_runtime_dir(uid_t user)
{
	AUTO_FREE char *of_login = mem_format("/run/user/%u", user);
	const char *named = getenv("XDG_RUNTIME_DIR");
	if (is_own_folder(of_login))
		return path_join(of_login, "paddock");
	if (is_own_folder(named) && strlen(named) <= MAX_RUNTIME_DIR)
		return path_join(named, "paddock");
	return mem_format("/tmp/paddock-%u", user);
}

char *mode_user_folder(const char *variable, const char *usual, const char *name)
{
	const char *named = getenv(variable), *home = getenv("HOME");
	if (named && *named == '/')
		return path_join(named, name);
	return mem_format("%s/%s/%s", home ? home : "", usual, name);
}

void mode_choose(void)
{
	if (getuid() == 0 && !has_entered())
		return;
	uid_t user = getuid() ? getuid() : outer_id("uid_map");
	const char *home = getenv("HOME");
	const struct passwd *account = home && *home == '/' ? NULL : getpwuid(user);
	if (account)
		setenv("HOME", account->pw_dir, true);
	/* These are left from a `sudo -u`. */
	unsetenv("SUDO_UID");
	unsetenv("SUDO_GID");
	host_become_rootless(choose_runtime_dir(user),
	                     mode_user_folder("XDG_STATE_HOME", ".local/state", "paddock"));
}

static bool is_setuid(void)
{
	return getuid() != geteuid() || getgid() != getegid();
}

void mode_enter(char **argv)
{
	struct error err;
	if (getuid() == 0 || is_setuid() || getenv(ROOTLESS_VARIABLE))
		return;
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	AUTO_FREE char *program = install_find_program(ROOTLESS_PROGRAM, &err);
	if (program) {
		AUTO_LIST struct list words = list_of(ROOTLESS_PROGRAM, self, NULL);
		for (; *argv; argv++)
			list_add(&words, *argv);
		execv(program, words.items);
		error_fill(&err, 0, "cannot run %s", program);
	}
	setenv(ROOTLESS_VARIABLE, err.text, true);
}

/* In /tmp, another user may have taken the name first. */
static int check_runtime_dir(struct error *err)
{
	const char *path = host_current()->runtime_dir;
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_system(err, "cannot make %s", path);
	if (!is_own_folder(path))
		return error_set(err, EPERM,
		                 "%s is not yours alone; set XDG_RUNTIME_DIR to a folder that is",
		                 path);
	return 0;
}

int mode_check(struct error *err)
{
	const char *outcome = getenv(ROOTLESS_VARIABLE);
	if (is_setuid() && getuid() != 0)
		return error_set(err, EPERM,
		                 "Paddock must not be setuid or setgid; run chmod ug-s on it");
	if (!host_current()->is_rootless)
		return 0;
	if (getuid() == 0 && outcome && !*outcome)
		return check_runtime_dir(err);
	return error_set(err, EPERM, "cannot run without root: %s; or else run Paddock with sudo",
	                 outcome && *outcome ? outcome : "it has no user namespace");
}

const char *mode_name(void)
{
	return host_current()->is_rootless ? "rootless" : "root";
}

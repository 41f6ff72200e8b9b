#include "supervisor/host_command.h"

#include "base/fd.h"
#include "sandbox/program.h"
#include "supervisor/caller.h"
#include "supervisor/say.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int find_user(const cJSON *settings, struct passwd *user, struct error *err)
{
	const char *name = json_text(settings, "user", NULL);
	struct owner caller = caller_owner();
	uid_t uid = caller.uid == OWNER_UNCHANGED.uid ? 0 : caller.uid;
	const struct passwd *found = name ? getpwnam(name) : getpwuid(uid);
	if (name && !found)
		return error_set(err, ENOENT, "there is no user called %s", name);
	*user = found ? *found
	              : (struct passwd){.pw_uid = uid,
	                                .pw_gid = caller.gid == OWNER_UNCHANGED.gid ? uid
	                                                                            : caller.gid,
	                                .pw_dir = "/"};
	return 0;
}

int host_command_check(const cJSON *settings, struct error *err)
{
	struct passwd user;
	const char *name = cJSON_GetStringValue(json_first(json_get(settings, "command"))),
		   *path = getenv("PATH");
	AUTO_FREE char *program = strchr(name, '/')
	                                  ? mem_strdup(name)
	                                  : program_search(name, path ? path : "/usr/bin:/bin");
	if (!program || access(program, X_OK) < 0)
		return error_set(err, ENOENT, "cannot run %s: it is missing or not executable",
		                 name);
	return find_user(settings, &user, err);
}

static _Noreturn void become(const cJSON *settings, const struct passwd *user, const int streams[3],
                             pid_t parent)
{
	struct list command = json_strings(settings, "command");
	sigset_t none;
	sigemptyset(&none);
	setenv("HOME", user->pw_dir ? user->pw_dir : "/", true);
	setenv("USER", user->pw_name ? user->pw_name : "", true);
	if (setpgid(0, 0) == 0 &&
	    (user->pw_name ? initgroups(user->pw_name, user->pw_gid) : setgroups(0, NULL)) == 0 &&
	    setgid(user->pw_gid) == 0 && setuid(user->pw_uid) == 0 &&
	    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == parent &&
	    fd_arrange(streams, 3) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
		execvp(command.items[0], command.items);
	say("cannot run %s: %s", command.items[0], strerror(errno));
	_exit(EXIT_REFUSED);
}

int host_command_start(const cJSON *settings, const char *input, struct child *child,
                       struct error *err)
{
	struct passwd user = {0};
	TRY(find_user(settings, &user, err));
	int ends[2] = {-1, -1};
	AUTO_CLOSE int given = fd_from_memory(input, strlen(input));
	pid_t parent = getpid(), pid = given < 0 || pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (pid == 0)
		become(settings, &user, (int[]){given, ends[1], STDERR_FILENO}, parent);
	fd_close(&ends[1]);
	*child = (struct child){pid < 0 ? 0 : pid, pid < 0 ? -1 : pidfd_open(pid, 0), ends[0]};
	if (child->pidfd >= 0)
		return 0;
	error_fill(err, 0, "cannot start a command of the profile");
	host_command_finish(child);
	return error_result(err);
}

int host_command_finish(struct child *child)
{
	int status = SIGKILL;
	if (child->pid > 0) {
		kill(-child->pid, SIGKILL);
		kill(child->pid, SIGKILL);
		waitpid(child->pid, &status, 0);
	}
	fd_close(&child->pidfd);
	fd_close(&child->channel);
	*child = CHILD_NONE;
	return status;
}

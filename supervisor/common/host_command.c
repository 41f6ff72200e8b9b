#include "supervisor/common/host_command.h"

#include "base/fd.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <unistd.h>

static _Noreturn void become(const struct host_command *command, const int streams[3], pid_t parent)
{
	sigset_t none;
	sigemptyset(&none);
	environ = command->environment.items;
	bool has_ids =
		command->keeps_ids || (setgroups(command->group_count, command->groups) == 0 &&
	                               setgid(command->gid) == 0 && setuid(command->uid) == 0);
	if (has_ids && setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 &&
	    getppid() == parent && fd_arrange(streams, 3) == 0 &&
	    sigprocmask(SIG_SETMASK, &none, NULL) == 0)
		execvp(command->words.items[0], command->words.items);
	dprintf(STDERR_FILENO, "paddock: cannot run %s: %s\n", command->words.items[0],
	        strerror(errno));
	_exit(EXIT_REFUSED);
}

int host_command_start(const struct host_command *command, int input, int errors,
                       struct child *child, struct error *err)
{
	int ends[2] = {-1, -1};
	pid_t parent = getpid(), pid = input < 0 || pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (pid == 0)
		become(command, (int[]){input, ends[1], errors}, parent);
	fd_close(&ends[1]);
	*child = (struct child){.pid = pid < 0 ? 0 : pid,
	                        .pidfd = pid < 0 ? -1 : pidfd_open(pid, 0),
	                        .channel = ends[0]};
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
		status = child_reap(child);
	}
	child_close(child);
	return status;
}

void host_command_pack(struct pack *pack, struct host_command *command)
{
	pack_list(pack, &command->words);
	pack_list(pack, &command->environment);
	pack_flag(pack, &command->keeps_ids);
	PACK(pack, command->uid);
	PACK(pack, command->gid);
	PACK_LENGTH(pack, command->groups, command->group_count);
	pack_raw(pack, command->groups, command->group_count * sizeof *command->groups);
}

void host_command_free(struct host_command *command)
{
	list_free(&command->words);
	list_free(&command->environment);
	mem_release(&command->groups);
}

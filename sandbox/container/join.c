#include "sandbox/container/join.h"

#include "base/credentials.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/message.h"
#include "protocol/init.h"
#include "sandbox/container/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KILL_RETRY_MS = 1 };

/* The command's process cannot be signalled from here until it has left the host's user namespace.
 */
static void kill_command(pid_t pid, int pidfd)
{
	do {
		kill(-pid, SIGKILL);
		kill(pid, SIGKILL);
	} while (pidfd >= 0 && fd_wait(pidfd, POLLIN, KILL_RETRY_MS) == -ETIMEDOUT);
}

/* Only this process can reap the command, and the sandbox cannot end until that is done. So it is
 * never killed: it watches the channel. It keeps nothing else of the monitor's open. Init's uid
 * owns the payload's user namespace, which lets it signal the command. */
static _Noreturn void await_command(pid_t pid, int pidfd, int channel, uid_t init_id)
{
	struct error err;
	struct pollfd sources[] = {{dup2(pidfd, 0), POLLIN}, {dup2(channel, 1)}};
	int status;
	close_range(COUNT_OF(sources), ~0U, 0);
	if (sources[0].fd < 0 || sources[1].fd < 0 || credentials_drop(init_id, &err) < 0 ||
	    poll(sources, COUNT_OF(sources), -1) < 0 || !sources[0].revents)
		kill_command(pid, sources[0].fd);
	if (waitpid(pid, &status, 0) == pid)
		message_post(sources[1].fd, INIT_EXITED, status, "");
	/* The front goes on while this process's memory is freed. */
	shutdown(sources[1].fd, SHUT_WR);
	_exit(0);
}

static int run_inside(int init_pidfd, uid_t init_id, struct payload *payload, int channel,
                      struct error *err)
{
	int release[2], pidfd = -1;
	TRY(process_reset(err));
	if (payload->is_first_victim && file_put(AT_FDCWD, "/proc/self/oom_score_adj", "1000") < 0)
		return error_system(err, "cannot set oom_score_adj");
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || pipe2(release, O_CLOEXEC) < 0 ||
	    write(release[1], "go", 2) != 2 || setns(init_pidfd, CONTAINER_NAMESPACES) < 0)
		return error_system(err, "cannot enter the sandbox");
	pid_t pid = cgroup_fork(payload->leaf_fds, 0, &pidfd);
	if (pid < 0)
		return error_system(err, "cannot start a process in the sandbox");
	if (pid == 0)
		payload_run(payload, channel, release[0]);
	await_command(pid, pidfd, channel, init_id);
}

int join_start(int init_pidfd, uid_t init_id, struct payload *payload, struct child *child,
               struct error *err)
{
	int pair[2], pidfd = -1;
	TRY(message_pair(pair, err));
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	pid_t pid = cgroup_fork(NULL, 0, &pidfd);
	if (pid < 0)
		return error_system(err, "cannot start a process");
	if (pid == 0) {
		fd_close(&ours);
		run_inside(init_pidfd, init_id, payload, theirs, err);
		message_fail(theirs, err);
	}
	*child = (struct child){pid, pidfd, fd_take(&ours)};
	return 0;
}

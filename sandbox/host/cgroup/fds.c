/* Starting a process inside a group. CLONE_INTO_CGROUP on v2, and on v1 a thread that moves itself
 * through `tasks`, both avoid the machine-wide lock that writing to cgroup.procs waits for. */
#include "base/fd.h"
#include "base/path.h"
#include "sandbox/host/cgroup/cgroup.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int cgroup_open_fds(const struct cgroup_group *group, struct cgroup_fds *cgroup_fds,
                    struct error *err)
{
	*cgroup_fds = CGROUP_FDS_NONE;
	for (enum cgroup_tree tree = 0; tree < CGROUP_TREES; tree++) {
		const char *directory = group->path[tree];
		bool unified = tree == CGROUP_UNIFIED;
		if (!directory || (!unified && directory == group->path[CGROUP_UNIFIED]))
			continue;
		AUTO_FREE char *path = path_join(directory, unified ? "." : "tasks");
		cgroup_fds->fds[tree] = open(path, (unified ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
		if (cgroup_fds->fds[tree] < 0)
			return error_system(err, "cannot open %s", path);
	}
	return 0;
}

void cgroup_close_fds(struct cgroup_fds *cgroup_fds)
{
	for (enum cgroup_tree tree = 0; tree < CGROUP_TREES; tree++)
		fd_close(&cgroup_fds->fds[tree]);
}

pid_t cgroup_fork(const struct cgroup_fds *cgroup_fds, uint64_t flags, int *pidfd)
{
	struct clone_args args = {.flags = flags | (pidfd ? CLONE_PIDFD : 0),
	                          .pidfd = (uintptr_t)pidfd,
	                          .exit_signal = SIGCHLD};
	if (cgroup_fds && cgroup_fds->fds[CGROUP_UNIFIED] >= 0) {
		args.flags |= CLONE_INTO_CGROUP;
		args.cgroup = (unsigned)cgroup_fds->fds[CGROUP_UNIFIED];
	}
	return (pid_t)syscall(SYS_clone3, &args, sizeof args);
}

int cgroup_enter(const struct cgroup_fds *cgroup_fds, struct error *err)
{
	for (enum cgroup_tree tree = 0; tree < CGROUP_UNIFIED; tree++)
		if (cgroup_fds->fds[tree] >= 0 && write(cgroup_fds->fds[tree], "0", 1) < 0)
			return error_system(err, "cannot join the run's cgroup");
	return 0;
}

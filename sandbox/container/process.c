#include "sandbox/container/process.h"

#include "base/file.h"
#include "base/units.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The cgroup limits memory and processes. Node and Chromium reserve far more address space than
 * they use, and Chromium sizes sparse files, so neither may have a limit here. */
static const struct {
	int resource;
	struct rlimit limit;
} process_limits[] = {
	{RLIMIT_AS, {RLIM_INFINITY, RLIM_INFINITY}},
	{RLIMIT_DATA, {RLIM_INFINITY, RLIM_INFINITY}},
	{RLIMIT_FSIZE, {RLIM_INFINITY, RLIM_INFINITY}},
	{RLIMIT_CPU, {RLIM_INFINITY, RLIM_INFINITY}},
	{RLIMIT_NPROC, {RLIM_INFINITY, RLIM_INFINITY}},
	{RLIMIT_STACK, {8 * MIB, RLIM_INFINITY}},
	{RLIMIT_NOFILE, {65536, 65536}},
	{RLIMIT_MEMLOCK, {8 * MIB, 8 * MIB}},
	/* The kernel reads 1 as "no dump", even where dumps are piped to a program. */
	{RLIMIT_CORE, {1, 1}},
	{RLIMIT_NICE, {0, 0}},
	{RLIMIT_RTPRIO, {0, 0}},
};

/* Root without CAP_SYS_RESOURCE cannot raise a hard limit; then the caller's stays. */
static int set_limit(int resource, struct rlimit wanted)
{
	struct rlimit held;
	if (setrlimit((unsigned)resource, &wanted) == 0)
		return 0;
	if (errno != EPERM || getrlimit((unsigned)resource, &held) < 0)
		return -errno;
	held.rlim_cur = wanted.rlim_cur < held.rlim_max ? wanted.rlim_cur : held.rlim_max;
	return setrlimit((unsigned)resource, &held);
}

static void reset_signals(void)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	/* The C library refuses the two signals that it keeps for itself, so ask the kernel. */
	const uint64_t default_action[4] = {0};
	for (int number = 1; number < NSIG; number++)
		syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
}

int process_reset(struct error *err)
{
	umask(022);
	reset_signals();
	for (size_t i = 0; i < COUNT_OF(process_limits); i++)
		if (set_limit(process_limits[i].resource, process_limits[i].limit) < 0)
			return error_system(err, "cannot set the sandbox's resource limits");
	/* A real-time class escapes the CPU limit. A lower priority is the caller's to give. */
	int policy = sched_getscheduler(0);
	if (((policy == SCHED_FIFO || policy == SCHED_RR) &&
	     sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) < 0) ||
	    (getpriority(PRIO_PROCESS, 0) < 0 && setpriority(PRIO_PROCESS, 0, 0) < 0) ||
	    personality(PER_LINUX) < 0)
		return error_system(err, "cannot reset the sandbox's scheduling");
	/* A caller such as sshd may be exempt from the OOM killer. Chromium raises its own values
	 * from 200 up, and could not lower them to that. */
	if (file_put(AT_FDCWD, "/proc/self/oom_score_adj", "100") < 0 && errno != EACCES)
		return error_system(err, "cannot set oom_score_adj");
	return 0;
}

#include "sandbox/container/payload.h"

#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/message.h"
#include "protocol/init.h"
#include "sandbox/container/landlock.h"
#include "sandbox/program.h"
#include "sandbox/root.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The other end closes without a byte when PID 1 has failed, and it has reported why. */
static void await(int release)
{
	char byte;
	if (read(release, &byte, 1) != 1)
		_exit(EXIT_REFUSED);
}

/* The payload is process 2 for as long as the sandbox lasts. */
static int join_namespaces(int users)
{
	AUTO_CLOSE int cgroups = open("/proc/2/ns/cgroup", O_RDONLY | O_CLOEXEC);
	return cgroups < 0 || setns(cgroups, CLONE_NEWCGROUP) < 0 ? -1
	                                                          : setns(users, CLONE_NEWUSER);
}

static int confine(const struct payload *payload, int release, struct error *err)
{
	TRY(cgroup_enter(payload->cgroup_fds, err));
	await(release);
	if (payload->joins ? join_namespaces(*payload->joins) < 0 : unshare(CLONE_NEWCGROUP) < 0)
		return error_system(err, "cannot enter the payload's user and cgroup namespaces");
	if (setsid() < 0 || (payload->terminal && ioctl(payload->streams[0], TIOCSCTTY, 0) < 0))
		return error_system(err, "cannot start the payload's session");
	TRY(credentials_drop_as_child(ROOT_AGENT_ID, err));
	if (chdir(payload->workdir) < 0) {
		error_fill(err, 0, "cannot start in %s", payload->workdir);
		return error_remedy(err, "--workdir names a directory inside the sandbox");
	}
	int streams[] = {payload->input ? open(payload->input, O_RDONLY | O_CLOEXEC)
	                                : payload->streams[0],
	                 payload->streams[1], payload->streams[2]};
	if (streams[0] < 0 || fd_arrange(streams, COUNT_OF(streams)) < 0)
		return error_system(err, "cannot pass the standard streams");
	return landlock_confine(err);
}

static _Noreturn void fail_to_run(int channel, int cause, const char *culprit)
{
	message_post(channel, INIT_EXEC_FAILED, cause, culprit);
	_exit(cause == ENOENT ? 127 : 126);
}

void payload_run(const struct payload *payload, int channel, int release)
{
	struct error err;
	if (confine(payload, release, &err) < 0)
		message_fail(channel, &err);
	struct program program = program_find(payload->command, payload->environment);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* Loading takes a while, and nothing that follows needs more than a policy must allow. */
	int listener = -1;
	if (filter_load(payload->filter, payload->listens ? &listener : NULL, &err) < 0)
		message_fail(channel, &err);
	await(release);
	if (program.failure)
		fail_to_run(channel, program.failure, program.path);
	if (message_send(channel,
	                 &(struct message){INIT_STARTING, {[INIT_SENT_US] = clock_monotonic_us()}},
	                 listener) < 0)
		_exit(EXIT_REFUSED);
	execve(program.path, payload->command, payload->environment);
	if (errno == ENOEXEC && program.as_script)
		execve(program.as_script[0], program.as_script, payload->environment);
	fail_to_run(channel, errno,
	            errno == ENOENT && program.needs ? program.needs : program.path);
}

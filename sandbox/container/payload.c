#include "sandbox/container/payload.h"

#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/pack.h"
#include "protocol/init.h"
#include "sandbox/container/landlock.h"
#include "sandbox/program.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The other end closes without a byte when PID 1 has failed, and it has reported why. */
static void await(int release)
{
	char byte;
	if (read(release, &byte, 1) != 1)
		_exit(EXIT_REFUSED);
}

static int enter_workdir(const char *workdir, struct error *err)
{
	if (chdir(workdir) == 0)
		return 0;
	error_fill(err, 0, "cannot start in %s", workdir);
	return error_remedy(err, "--workdir names a directory inside the sandbox");
}

static int confine(const struct payload *payload, int release, struct error *err)
{
	TRY(cgroup_enter(payload->cgroup_fds, err));
	await(release);
	/* The namespace starts at the group that /sys/fs/cgroup shows, so that programs find their
	 * limits there. On v2 it starts at the leaf, which has no limits of its own. */
	if (unshare(CLONE_NEWCGROUP) < 0)
		return error_system(err, "cannot make the payload's cgroup namespace");
	if (payload->joins) {
		TRY(cgroup_enter(payload->leaf_fds, err));
		if (setns(*payload->joins, CLONE_NEWUSER) < 0)
			return error_system(err, "cannot enter the payload's user namespace");
	}
	if (setsid() < 0 || (payload->terminal && ioctl(payload->streams[0], TIOCSCTTY, 0) < 0))
		return error_system(err, "cannot start the payload's session");
	const struct sandbox_user *user = &payload->spec->user;
	TRY(credentials_drop_to((struct identity){user->uid, user->gid, payload->keeps_groups},
	                        err));
	TRY(enter_workdir(payload->workdir, err));
	int streams[] = {payload->input ? open(payload->input, O_RDONLY | O_CLOEXEC)
	                                : payload->streams[0],
	                 payload->streams[1], payload->streams[2], payload->streams[SPEC_TAP]};
	if (streams[0] < 0 || fd_arrange(streams, COUNT_OF(streams)) < 0)
		return error_system(err, "cannot pass the standard streams");
	return landlock_confine(&payload->spec->root, err);
}

static _Noreturn void fail_to_run(int channel, int cause, const char *culprit)
{
	message_post(channel, INIT_EXEC_FAILED, cause, culprit);
	_exit(cause == ENOENT ? 127 : 126);
}

/* A spare process keeps none of the monitor's descriptors while it waits. The arrival of its
 * command sends it SIGCONT, in case the payload has stopped it. */
static struct program receive_command(struct payload *payload, int channel, int listener)
{
	struct error err;
	struct pack pack = {0};
	struct list words = {0}, environment = {0};
	char *workdir = NULL;
	unsigned low = (unsigned)MIN(channel, listener), high = (unsigned)MAX(channel, listener);
	close_range(STDERR_FILENO + 1, low - 1, 0);
	close_range(low + 1, high - 1, 0);
	close_range(high + 1, ~0U, 0);
	if (prctl(PR_SET_NAME, "paddock-spare") < 0 || fcntl(channel, F_SETOWN, getpid()) < 0 ||
	    fcntl(channel, F_SETSIG, SIGCONT) < 0 || fcntl(channel, F_SETFL, O_ASYNC) < 0 ||
	    pack_receive(channel, SIZE_MAX, &pack) < 0)
		_exit(EXIT_REFUSED);
	pack_list(&pack, &words);
	pack_list(&pack, &environment);
	pack_text(&pack, &workdir);
	if (enter_workdir(workdir, &err) < 0)
		message_fail(channel, &err);
	return program_find(payload->command = words.items,
	                    payload->environment = environment.items);
}

void payload_run(struct payload *payload, int channel, int release)
{
	struct error err;
	if (confine(payload, release, &err) < 0)
		message_fail(channel, &err);
	struct program program = payload->command
	                                 ? program_find(payload->command, payload->environment)
	                                 : (struct program){0};
	sigset_t none;
	sigemptyset(&none);
	/* A scheduler may signal every process of its job, and QEMU would end with no grace. */
	if (!payload->spec->runs_machine)
		sigprocmask(SIG_SETMASK, &none, NULL);
	/* Loading takes a while, and nothing that follows needs more than a policy must allow. */
	int listener = -1;
	if (filter_load(payload->filter, payload->listens ? &listener : NULL, &err) < 0)
		message_fail(channel, &err);
	await(release);
	if (payload->joins && !payload->command)
		program = receive_command(payload, channel, listener);
	if (program.failure)
		fail_to_run(channel, program.failure, program.path);
	if (message_send(channel,
	                 &(struct message){INIT_STARTING, {[INIT_SENT_US] = clock_monotonic_us()}},
	                 listener) < 0)
		_exit(EXIT_REFUSED);
	if (!payload->command)
		_exit(0);
	execve(program.path, payload->command, payload->environment);
	if (errno == ENOEXEC && program.as_script)
		execve(program.as_script[0], program.as_script, payload->environment);
	fail_to_run(channel, errno,
	            errno == ENOENT && program.needs ? program.needs : program.path);
}

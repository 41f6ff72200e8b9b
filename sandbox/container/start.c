#include "sandbox/container/start.h"

#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/message.h"
#include "protocol/init.h"
#include "sandbox/container/enter.h"
#include "sandbox/container/image.h"
#include "sandbox/container/mount.h"
#include "sandbox/container/payload.h"
#include "sandbox/container/process.h"
#include "sandbox/container/userns.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

/* getppid is 0 in PID 1. The channel shows whether the supervisor died before the signal was
 * armed. */
static int die_with_supervisor(int channel, struct error *err)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || fd_wait(channel, 0, 0) == 0)
		return error_set(err, EPIPE, "the supervisor is gone");
	return 0;
}

static int send_downloads(int handover, struct error *err)
{
	AUTO_CLOSE int clone = mount_clone(AT_FDCWD, ROOT_DOWNLOADS, 0);
	if (clone < 0 || message_send(handover, &(struct message){HANDOVER_DOWNLOADS}, clone) < 0)
		return error_system(err, "cannot keep " ROOT_DOWNLOADS " for the checks");
	return 0;
}

static int send_top(int handover, int type, const char *path, struct error *err)
{
	AUTO_CLOSE int top = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (top < 0 || message_send(handover, &(struct message){type}, top) < 0)
		return error_system(err, "cannot keep the sandbox's %s", path);
	return 0;
}

static int prepare(const struct container_start *start, int channel, struct error *err)
{
	TRY(die_with_supervisor(channel, err));
	TRY(cgroup_enter(start->init_cgroup, err));
	/* From here on, a change of uid keeps the capabilities until they are dropped. */
	if (setsid() < 0 || cap_set_secbits(SECBIT_NO_SETUID_FIXUP) < 0 ||
	    sethostname(ROOT_HOSTNAME, strlen(ROOT_HOSTNAME)) < 0 ||
	    setdomainname("(none)", strlen("(none)")) < 0)
		return error_system(err, "cannot set up PID 1");
	TRY(root_enter(start->root, start->grant->payload_id, err));
	if (start->spec->keeps_downloads)
		TRY(send_downloads(start->handover, err));
	TRY(send_top(start->handover, HANDOVER_ROOT, "/", err));
	const struct root_step *workspace = root_find(start->root, ROOT_WORKSPACE);
	if (workspace && workspace->kind == ROOT_WRITABLE_OVERLAY)
		TRY(send_top(start->handover, HANDOVER_WORKSPACE, ROOT_WORKSPACE, err));
	return process_reset(err);
}

static char *payload_map(const struct container_start *start, uid_t inside, uid_t stored)
{
	uid_t on_host = start->grant->payload_id;
	if (!host_current()->maps_owners)
		return mem_format("%u %u 1", inside, on_host);
	if (start->spec->runs_machine)
		return mem_format("%u %u 1\n%u %u %u", inside, on_host,
		                  host_current()->first_image_id, host_current()->first_image_id,
		                  IMAGE_IDS);
	return root_image(start->root) ? image_payload_map(inside, stored, on_host)
	                               : mem_format("%u %u 1", inside, on_host);
}

/* The effective uid becomes the owner of the user namespace. That spares root's quotas in the
 * kernel, and it lets init signal the payload without any capability. */
static pid_t start_payload(const struct container_start *start, int channel, int release[2],
                           struct error *err)
{
	if (setresuid(0, start->grant->init_id, 0) < 0) {
		error_fill(err, 0, "cannot change to uid %u", start->grant->init_id);
		return error_remedy(err,
		                    "set PADDOCK_UID_BASE to a range that exists on this host");
	}
	TRY(die_with_supervisor(channel, err));
	pid_t pid = cgroup_fork(start->payload->cgroup_fds, CLONE_NEWUSER, NULL);
	if (pid < 0)
		return userns_explain_failure(err);
	if (pid == 0) {
		fd_close(&release[1]);
		payload_run(start->payload, channel, release[0]);
	}
	const struct sandbox_user *user = &start->spec->user;
	AUTO_FREE char *uids = payload_map(start, user->uid, user->stored_uid);
	AUTO_FREE char *gids = payload_map(start, user->gid, user->stored_gid);
	TRY(userns_write_maps(pid, uids, gids, err));
	AUTO_FREE char *path = mem_format("/proc/%d/ns/user", pid);
	AUTO_CLOSE int users = open(path, O_RDONLY | O_CLOEXEC);
	struct message built = {INIT_BUILT, {[INIT_SENT_US] = clock_monotonic_us()}};
	if (users < 0 ||
	    message_send(start->handover, &(struct message){HANDOVER_USER_NAMESPACE}, users) < 0 ||
	    message_send(channel, &built, -1) < 0 || write(release[1], "", 1) < 0)
		return error_system(err, "cannot release the payload's process");
	return pid;
}

/* Returns only on failure. */
static int become_init(const struct container_start *start, int *channel, struct error *err)
{
	TRY(prepare(start, *channel, err));
	int release[2];
	if (pipe2(release, O_CLOEXEC) < 0)
		return error_system(err, "cannot make a pipe");
	pid_t payload = start_payload(start, *channel, release, err);
	TRY(payload);
	TRY(credentials_drop_as_child(start->grant->init_id, err));
	int fds[] = {-1, -1, -1, [INIT_CHANNEL] = *channel, [INIT_RELEASE] = release[1]};
	int program = fcntl(start->grant->init_program, F_DUPFD_CLOEXEC, COUNT_OF(fds));
	if (program < 0 || fd_arrange(fds, COUNT_OF(fds)) < 0)
		return error_system(err, "cannot pass descriptors to paddock-init");
	*channel = INIT_CHANNEL;
	AUTO_FREE char *pid = mem_format("%d", payload);
	AUTO_FREE char *lifetime = mem_format("%lu", start->spec->lifetime_ms);
	execveat(program, "",
	         (char *[]){"paddock-init", pid, lifetime, start->spec->is_open ? INIT_OPEN : NULL,
	                    NULL},
	         (char *[]){NULL}, AT_EMPTY_PATH);
	error_fill(err, 0, "cannot run paddock-init");
	return error_remedy(err, "it must be executable by all, on a filesystem without noexec");
}

int container_start(const struct container_start *start, struct child *init, struct error *err)
{
	int pair[2];
	TRY(message_pair(pair, err));
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	int pidfd = -1;
	uint64_t shared = start->spec->network == NETWORK_OF_MACHINE ? CLONE_NEWNET : 0;
	pid_t pid = cgroup_fork(start->init_cgroup, CONTAINER_NAMESPACES & ~shared, &pidfd);
	if (pid < 0)
		return userns_explain_failure(err);
	if (pid == 0) {
		fd_close(&ours);
		become_init(start, &theirs, err);
		message_fail(theirs, err);
	}
	*init = (struct child){pid, pidfd, fd_take(&ours)};
	return 0;
}

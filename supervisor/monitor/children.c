#include "supervisor/monitor/children.h"

#include "base/fd.h"
#include "base/message.h"
#include "protocol/recorder.h"
#include "sandbox/host/host.h"
#include "supervisor/common/install.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

/* Init's uid owns the payload's user namespace, which lets the recorder read the arguments of an
 * exec. The collector needs the payload's uid to read the payload's files. */
static const struct helper {
	const char *name;
	enum lease_role role;
} helpers[MONITOR_REQUEST_TYPES] = {
	[MONITOR_START_GATE] = {"paddock-gate", LEASE_GATE},
	[MONITOR_START_RECORDER] = {"paddock-recorder", LEASE_INIT},
	[MONITOR_START_COLLECTOR] = {"paddock-collector", LEASE_PAYLOAD},
	[MONITOR_START_RELAY] = {"paddock-relay", LEASE_RELAY},
	[MONITOR_START_VM] = {"paddock-vm", LEASE_VM},
	[MONITOR_START_CAMERA] = {"paddock-camera", LEASE_CAMERA},
};

static struct tracked_child *find(struct monitor *monitor, pid_t pid)
{
	for (size_t i = 0; i < COUNT_OF(monitor->children); i++)
		if (monitor->children[i].pid == pid)
			return &monitor->children[i];
	return NULL;
}

struct tracked_child *children_make_room(struct monitor *monitor, struct error *err)
{
	struct tracked_child *entry = find(monitor, 0);
	if (!entry)
		error_fill(err, EAGAIN, "the run has too many helper processes");
	return entry;
}

int children_allow_once(struct monitor *monitor, const char *name, uint64_t bytes,
                        struct error *err)
{
	if (list_has(&monitor->in_memory, name))
		return 0;
	list_add(&monitor->in_memory, name);
	monitor->in_memory_size += bytes;
	return cgroup_limit_helpers(&monitor->cgroup, monitor->in_memory_size, err);
}

int children_allow_for(struct monitor *monitor, int fd, struct error *err)
{
	struct statfs filesystem;
	struct stat status;
	if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
	    fstatfs(fd, &filesystem) < 0 ||
	    (filesystem.f_type != TMPFS_MAGIC && filesystem.f_type != RAMFS_MAGIC))
		return 0;
	AUTO_FREE char *device = mem_format("%lu", status.st_dev);
	/* One with no size of its own can take all the memory that there is. */
	uint64_t blocks =
		filesystem.f_blocks ? filesystem.f_blocks : (uint64_t)sysconf(_SC_PHYS_PAGES);
	return children_allow_once(monitor, device, blocks * (uint64_t)filesystem.f_bsize, err);
}

/* A standard stream that is not given is /dev/null. Returns only on failure. */
static int become_helper(struct helper helper, uid_t id, int program,
                         struct monitor_request *request, int *channel, struct error *err)
{
	int count = (int)request->fd_count;
	for (int i = 0; i < HELPER_CHANNEL; i++)
		if (request->fds[i] < 0 &&
		    (request->fds[i] = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0)
			return error_system(err, "cannot open /dev/null for %s", helper.name);
	request->fds[HELPER_CHANNEL] = *channel;
	if ((program = fcntl(program, F_DUPFD_CLOEXEC, count)) < 0 ||
	    fd_arrange(request->fds, count) < 0)
		return error_system(err, "cannot pass descriptors to %s", helper.name);
	*channel = HELPER_CHANNEL;
	char *words[] = {(char *)helper.name, mem_format("%u", id),
	                 (char *)host_current()->empty_dir, NULL};
	execveat(program, "", words, (char *[]){NULL}, AT_EMPTY_PATH);
	return error_system(err, "cannot run %s", helper.name);
}

int serve_start_helper(struct monitor *monitor, struct call *call, struct error *err)
{
	static const int written[] = {STDOUT_FILENO, STDERR_FILENO, RECORDER_LOG};
	struct monitor_request *request = &call->request;
	struct helper helper = helpers[call->type];
	if (request->fd_count < HELPER_FIRST_OWN_FD)
		return error_invalid(err, "%s lacks its descriptors", helper.name);
	struct tracked_child *entry = children_make_room(monitor, err);
	if (!entry)
		return error_result(err);
	for (size_t i = 0; i < COUNT_OF(written) && written[i] < (int)request->fd_count; i++)
		TRY(children_allow_for(monitor, request->fds[written[i]], err));
	AUTO_CLOSE int program = install_open_program(helper.name, err);
	TRY(program);
	AUTO_CGROUP_FDS struct cgroup_fds cgroup_fds = CGROUP_FDS_NONE;
	TRY(cgroup_open_fds(&monitor->cgroup.helpers, &cgroup_fds, err));
	int pair[2];
	TRY(message_pair(pair, err));
	AUTO_CLOSE int theirs = pair[1];
	struct child child = {.pidfd = -1, .channel = pair[0]};
	uid_t id = helper.role == LEASE_PAYLOAD ? monitor->grant.payload_id
	                                        : monitor->first_id + helper.role;
	if ((child.pid = cgroup_fork(&cgroup_fds, 0, &child.pidfd)) == 0) {
		if (cgroup_enter(&cgroup_fds, err) == 0)
			become_helper(helper, id, program, request, &theirs, err);
		message_fail(theirs, err);
	}
	exchange_child(&call->reply, &child);
	if (child.pid < 0)
		return error_system(err, "cannot start %s", helper.name);
	*entry = (struct tracked_child){child.pid, CHILD_HELPER};
	return 0;
}

int serve_start_hook(struct monitor *monitor, struct call *call, struct error *err)
{
	const int *fds = call->request.fds;
	const struct host_command *command = &monitor->run.hooks[call->request.subject];
	struct child child = CHILD_NONE;
	if (!command->words.count || call->request.fd_count != 2 || fds[1] < 0)
		return error_invalid(err, "the profile has no such command");
	struct tracked_child *entry = children_make_room(monitor, err);
	if (!entry)
		return error_result(err);
	TRY(host_command_start(command, fds[0], fds[1], &child, err));
	*entry = (struct tracked_child){child.pid, CHILD_HOOK};
	exchange_child(&call->reply, &child);
	return 0;
}

static struct tracked_child *find_named(struct monitor *monitor, const struct call *call)
{
	return call->request.subject ? find(monitor, (pid_t)call->request.subject) : NULL;
}

int serve_signal_child(struct monitor *monitor, struct call *call, struct error *err)
{
	int number = (int)call->request.value;
	struct tracked_child *entry = find_named(monitor, call);
	if (!entry)
		return error_set(err, ESRCH, "the monitor has no such child");
	if (entry->kind != CHILD_HELPER ||
	    (number != SIGKILL && number != SIGSTOP && number != SIGCONT))
		return error_set(err, EPERM, "the monitor does not send that signal");
	kill(entry->pid, number);
	if (number == SIGSTOP)
		waitid(P_PID, (id_t)entry->pid, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT);
	return 0;
}

/* A joiner must live to reap its command; it ends when its channel closes, or the sandbox does. */
static int reap(struct tracked_child *entry)
{
	struct child child = {.pid = entry->pid, .pidfd = -1, .channel = -1};
	entry->pid = 0;
	if (entry->kind == CHILD_HOOK)
		return host_command_finish(&child);
	if (entry->kind == CHILD_HELPER)
		kill(child.pid, SIGKILL);
	return child_reap(&child);
}

int serve_reap_child(struct monitor *monitor, struct call *call, struct error *err)
{
	struct tracked_child *entry = find_named(monitor, call);
	if (!entry)
		return error_set(err, ESRCH, "the monitor has no such child");
	struct child_end end = cgroup_explain_end(&monitor->cgroup, reap(entry));
	exchange_child_end(&call->reply, &end);
	return 0;
}

void children_end_all(struct monitor *monitor)
{
	for (size_t i = 0; i < COUNT_OF(monitor->children); i++)
		if (monitor->children[i].pid)
			reap(&monitor->children[i]);
}

void children_end_hooks(struct monitor *monitor)
{
	for (size_t i = 0; i < COUNT_OF(monitor->children); i++)
		if (monitor->children[i].pid && monitor->children[i].kind == CHILD_HOOK)
			kill(-monitor->children[i].pid, SIGKILL);
}

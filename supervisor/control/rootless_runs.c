#include "supervisor/control/rootless_runs.h"

#include "base/clock.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "sandbox/host/host.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

/* How long the fronts have to close their records, and then how long the kernel has. */
enum { FRONT_TIMEOUT_MS = 2000, KILL_TIMEOUT_MS = 5000 };

/* Each takes two descriptors. */
enum { MAX_AT_ONCE = 256, MAX_ROUNDS = 64 };

struct found_run {
	/* Pidfds. `front` is -1 if this process may not signal it. */
	int monitor, front;
	uid_t front_uid;
};

struct runs {
	struct found_run *items;
	size_t count;
};

static void free_runs(struct runs *runs)
{
	EACH (run, *runs) {
		fd_close(&run->monitor);
		fd_close(&run->front);
	}
	mem_release(&runs->items);
}

/* Of a process, from its status; all zero if it is gone. */
struct process {
	bool is_monitor;
	long uid, parent;
};

static long read_field(const char *status, const char *name)
{
	const char *at = strstr(status, name);
	return at ? strtol(at + strlen(name), NULL, 10) : 0;
}

static int read_process(long pid, struct process *process, struct error *err)
{
	AUTO_FREE char *path = mem_format("/proc/%ld/status", pid);
	AUTO_BUFFER struct buffer status = {0};
	if (file_read(AT_FDCWD, path, MIB, &status) < 0 && errno != ENOENT && errno != ESRCH &&
	    errno != EPERM && errno != EACCES)
		return error_system(err, "cannot read %s", path);
	const char *text = buffer_text(&status);
	*process =
		(struct process){.is_monitor = text_starts_with(text, "Name:\tpaddock-monitor\n") &&
	                                       !strstr(text, "\nState:\tZ"),
	                         .uid = read_field(text, "\nUid:"),
	                         .parent = read_field(text, "\nPPid:")};
	return 0;
}

static char *user_namespace_of(long pid)
{
	AUTO_FREE char *path = mem_format("/proc/%ld/ns/user", pid);
	return file_read_link(path);
}

/* Any user can give a process a monitor's name, and its parent may then be anything, such as PID 1.
 * So root signals only a pair that shares a user namespace other than the machine's. */
static bool are_in_users_namespace(long monitor, long front)
{
	AUTO_FREE char *ours = user_namespace_of(getpid());
	AUTO_FREE char *monitors = user_namespace_of(monitor);
	AUTO_FREE char *fronts = user_namespace_of(front);
	return ours && monitors && fronts && strcmp(monitors, fronts) == 0 &&
	       strcmp(monitors, ours) != 0;
}

/* Each pidfd is opened before its process is judged, in case the pid passes to another. */
static int offer(struct runs *runs, long pid, struct error *err)
{
	struct process monitor = {0}, front = {0};
	bool is_user = host_current()->is_rootless;
	TRY(read_process(pid, &monitor, err));
	if (!monitor.is_monitor)
		return 0;
	AUTO_CLOSE int of_monitor = pidfd_open((pid_t)pid, 0);
	AUTO_CLOSE int of_front = of_monitor < 0 ? -1 : pidfd_open((pid_t)monitor.parent, 0);
	if (of_front < 0 && errno != ESRCH && errno != EINVAL)
		return error_system(err, "cannot watch process %ld", pid);
	TRY(read_process(pid, &monitor, err));
	TRY(read_process(monitor.parent, &front, err));
	/* A monitor's child has its name too, until an exec. The user's own uid reads as 0. */
	if (!monitor.is_monitor || front.is_monitor ||
	    !(is_user ? monitor.uid == 0 : are_in_users_namespace(pid, monitor.parent)))
		return 0;
	/* The parent of an orphan may be the user's systemd, which has no leased uid. */
	bool is_front = !is_user ||
	                (front.uid >= host_current()->first_id && front.uid < CREDENTIALS_NOBODY);
	runs->items = mem_resize(runs->items, runs->count + 1, sizeof *runs->items);
	runs->items[runs->count++] = (struct found_run){.monitor = fd_take(&of_monitor),
	                                                .front = is_front ? fd_take(&of_front) : -1,
	                                                .front_uid = (uid_t)front.uid};
	return 0;
}

static int find(struct runs *runs, struct error *err)
{
	AUTO_LIST struct list names = {0};
	if (file_list(AT_FDCWD, "/proc", &names) < 0)
		return error_system(err, "cannot read /proc");
	for (size_t i = 0; i < names.count && runs->count < MAX_AT_ONCE; i++) {
		long pid = strtol(names.items[i], NULL, 10);
		if (pid > 0)
			TRY(offer(runs, pid, err));
	}
	return 0;
}

int rootless_runs_count(struct error *err)
{
	AUTO(free_runs) struct runs runs = {0};
	TRY(find(&runs, err));
	return (int)runs.count;
}

void rootless_runs_signal(int pidfd, uid_t uid, int number)
{
	bool has_its_uid = host_current()->is_rootless && seteuid(uid) == 0;
	pidfd_send_signal(pidfd, number, NULL, 0);
	if (has_its_uid && seteuid(0) < 0)
		abort();
}

static bool ends_by(int pidfd, uint64_t deadline_ms)
{
	uint64_t now_ms = clock_monotonic_ms();
	return pidfd < 0 ||
	       fd_wait(pidfd, POLLIN, now_ms < deadline_ms ? (int)(deadline_ms - now_ms) : 0) == 0;
}

/* SIGQUIT lets a front close its record. If it does not, the sandbox dies with the monitor. */
static int end(const struct runs *runs, struct error *err)
{
	EACH (run, *runs) {
		rootless_runs_signal(run->front, run->front_uid, SIGQUIT);
		rootless_runs_signal(run->front, run->front_uid, SIGCONT);
	}
	uint64_t deadline_ms = clock_monotonic_ms() + FRONT_TIMEOUT_MS;
	EACH (run, *runs) {
		if (!ends_by(run->front, deadline_ms))
			rootless_runs_signal(run->front, run->front_uid, SIGKILL);
		pidfd_send_signal(run->monitor, SIGKILL, NULL, 0);
	}
	deadline_ms = clock_monotonic_ms() + KILL_TIMEOUT_MS;
	EACH (run, *runs)
		if (!ends_by(run->monitor, deadline_ms))
			return error_set(err, ETIMEDOUT,
			                 "the monitor of a rootless run has not died");
	return 0;
}

int rootless_runs_kill(struct error *err)
{
	int ended = 0;
	for (int round = 0; round < MAX_ROUNDS; round++) {
		AUTO(free_runs) struct runs runs = {0};
		TRY(find(&runs, err));
		TRY(end(&runs, err));
		ended += (int)runs.count;
		if (runs.count < MAX_AT_ONCE)
			return ended;
	}
	return error_set(err, EAGAIN, "%d rootless runs were killed, and there are still more",
	                 ended);
}

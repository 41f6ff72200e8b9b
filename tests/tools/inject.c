/* inject REPORT ANSWER [fail|kill PROCESS CALL NTH] -- COMMAND...
 *
 * Runs the command under ptrace, and makes one system call of one process fail, or kills that
 * process there. Without a fault, it lists every call. A process is named by its place in the
 * family tree, as in 0.2.1. The lines go to the descriptor REPORT:
 *
 *   step PROCESS CALL NTH PROGRAM FILE
 *   injected
 *   payload PID     It stands before its first instruction until a byte comes on ANSWER.
 *   status N        The command's wait status, once every process is gone.
 *
 * The command starts alone in the v2 cgroup whose cgroup.procs INJECT_JOIN names, if it is set.
 * With INJECT_ID, it has that uid and gid, and the tracer stays root so that newuidmap works. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PROCESSES = 256, CALLS = 1024, SYSCALL_STOP = SIGTRAP | 0x80 };

struct process {
	pid_t pid;
	char name[64];
	unsigned children, counts[CALLS];
	bool has_stopped;
	/* What the call that is under way will return, or 0. */
	int error;
};

struct tracer {
	int report, answer;
	/* NULL for a listing. */
	const char *target;
	bool kills, injected;
	unsigned long call, nth;
	size_t count;
	struct process processes[MAX_PROCESSES];
};

static struct process *find(struct tracer *tracer, pid_t pid)
{
	for (size_t i = 0; i < tracer->count; i++)
		if (tracer->processes[i].pid == pid)
			return &tracer->processes[i];
	if (tracer->count == MAX_PROCESSES)
		errx(2, "too many processes");
	tracer->processes[tracer->count].pid = pid;
	return &tracer->processes[tracer->count++];
}

static void resume(const struct tracer *tracer, const struct process *process, long signal)
{
	bool watched = !tracer->target || process->error ||
	               (!tracer->injected && strcmp(process->name, tracer->target) == 0);
	ptrace(watched ? PTRACE_SYSCALL : PTRACE_CONT, process->pid, 0, signal);
}

/* The last part of where a link in /proc/PID leads, or all of it. */
static const char *follow(pid_t pid, const char *link, bool whole, char text[static 256])
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/%s", pid, link);
	ssize_t length = readlink(path, text, 255);
	text[length < 0 ? 0 : length] = '\0';
	return whole ? text : basename(text);
}

static void list_step(const struct tracer *tracer, const struct process *process,
                      const struct __ptrace_syscall_info *info)
{
	char program[256], file[256], link[32];
	unsigned long call = info->entry.nr;
	snprintf(link, sizeof link, "fd/%d", (int)info->entry.args[0]);
	follow(process->pid, link, true, file);
	/* These name a path. */
	if (call == SYS_openat || call == SYS_newfstatat || !*file) {
		snprintf(link, sizeof link, "/proc/%d/mem", process->pid);
		int memory = open(link, O_RDONLY);
		ssize_t size = pread(
			memory, file, 255,
			(off_t)info->entry.args[call == SYS_openat || call == SYS_newfstatat]);
		file[size < 0 ? 0 : size] = '\0';
		close(memory);
	}
	for (char *at = file; *at; at++)
		if (*at <= ' ' || *at > '~')
			*at = '?';
	dprintf(tracer->report, "step %s %lu %u %s %s\n", process->name, call,
	        process->counts[call], follow(process->pid, "exe", false, program), file);
}

/* The only errors that these calls give for valid arguments. */
static int error_for(unsigned long call)
{
	return call == SYS_wait4 || call == SYS_futex || call == SYS_epoll_pwait ||
	                       call == SYS_epoll_wait || call == SYS_clock_nanosleep
	               ? EINTR
	       : call == SYS_read || call == SYS_write || call == SYS_close ? EIO
	                                                                    : ENOMEM;
}

static void on_call(struct tracer *tracer, struct process *process)
{
	struct __ptrace_syscall_info info = {0};
	ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof info, &info);
	if (process->error)
		ptrace(PTRACE_POKEUSER, process->pid, offsetof(struct user, regs.rax),
		       -(long)process->error);
	process->error = 0;
	if (info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr >= CALLS)
		return;
	unsigned nth = ++process->counts[info.entry.nr];
	if (!tracer->target)
		list_step(tracer, process, &info);
	if (!tracer->target || info.entry.nr != tracer->call || nth != tracer->nth)
		return;
	tracer->injected = true;
	dprintf(tracer->report, "injected\n");
	if (tracer->kills) {
		kill(process->pid, SIGKILL);
		return;
	}
	process->error = error_for(tracer->call);
	/* Linux releases a descriptor whatever close returns. */
	if (tracer->call != SYS_close)
		ptrace(PTRACE_POKEUSER, process->pid, offsetof(struct user, regs.orig_rax),
		       (long)SYS_getppid);
}

/* A child's first stop may come before or after its parent's. */
static void on_birth(struct tracer *tracer, struct process *parent)
{
	unsigned long pid = 0;
	char name[sizeof parent->name];
	ptrace(PTRACE_GETEVENTMSG, parent->pid, 0, &pid);
	snprintf(name, sizeof name, "%.48s.%u", parent->name, ++parent->children);
	struct process *child = find(tracer, (pid_t)pid);
	memcpy(child->name, name, sizeof name);
	if (child->has_stopped)
		resume(tracer, child, 0);
}

/* Returns whether the process is still traced. */
static bool on_exec(const struct tracer *tracer, const struct process *process)
{
	char program[256], byte;
	follow(process->pid, "exe", true, program);
	if (!*program || strncmp(basename(program), "paddock", strlen("paddock")) == 0)
		return true;
	dprintf(tracer->report, "payload %d\n", process->pid);
	if (read(tracer->answer, &byte, 1) < 0)
		err(2, "no answer");
	return ptrace(PTRACE_DETACH, process->pid, 0, 0) < 0;
}

static void on_stop(struct tracer *tracer, struct process *process, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);
	process->has_stopped = true;
	if (signal == SYSCALL_STOP)
		on_call(tracer, process);
	else if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_CLONE ||
	         event == PTRACE_EVENT_VFORK)
		on_birth(tracer, process);
	else if (event == PTRACE_EVENT_EXEC && !on_exec(tracer, process))
		return;
	if (*process->name)
		resume(tracer, process, event || signal == SYSCALL_STOP ? 0 : signal);
}

static void join_cgroup(void)
{
	const char *members = getenv("INJECT_JOIN");
	if (members && write(open(members, O_WRONLY | O_CLOEXEC), "0", 1) < 0)
		err(2, "%s", members);
}

static void take_id(void)
{
	const char *text = getenv("INJECT_ID");
	uid_t id = text ? (uid_t)strtoul(text, NULL, 10) : 0;
	if (id && (setgroups(0, NULL) < 0 || setgid(id) < 0 || setuid(id) < 0))
		err(2, "cannot become %u", id);
}

static pid_t start(struct tracer *tracer, char **command)
{
	int go[2];
	char byte;
	pid_t pid = pipe2(go, O_CLOEXEC) < 0 ? -1 : fork();
	if (pid == 0) {
		close(go[1]);
		join_cgroup();
		take_id();
		if (read(go[0], &byte, 1) == 0)
			execv(command[0], command);
		err(2, "%s", command[0]);
	}
	const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
	                     PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
	if (pid < 0 || ptrace(PTRACE_SEIZE, pid, 0, options) < 0)
		err(2, "cannot trace");
	close(go[1]);
	strcpy(find(tracer, pid)->name, "0");
	return pid;
}

int main(int argc, char **argv)
{
	static struct tracer tracer;
	bool lists = argc > 4 && strcmp(argv[3], "--") == 0;
	if (!lists && argc < 9)
		errx(2, "usage: inject REPORT ANSWER [fail|kill PROCESS CALL NTH] -- COMMAND...");
	tracer.report = (int)strtol(argv[1], NULL, 10);
	tracer.answer = (int)strtol(argv[2], NULL, 10);
	if (!lists) {
		tracer.kills = strcmp(argv[3], "kill") == 0;
		tracer.target = argv[4];
		tracer.call = strtoul(argv[5], NULL, 10);
		tracer.nth = strtoul(argv[6], NULL, 10);
	}
	pid_t first = start(&tracer, argv + (lists ? 4 : 8));
	int status, ending = -1;
	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;)
		if (WIFSTOPPED(status))
			on_stop(&tracer, find(&tracer, pid), status);
		else if (pid == first)
			ending = status;
	dprintf(tracer.report, "status %d\n", ending);
	return 0;
}

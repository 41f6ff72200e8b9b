#include "supervisor/control/signals.h"

#include "base/clock.h"
#include "supervisor/control/stop_triggers.h"
#include "supervisor/run/limits.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* timeout(1) and sudo can deliver one signal twice: to the process and to its group. */
enum { ECHO_MS = 20 };

static void on_stop(struct run *run, const struct signalfd_siginfo *info)
{
	struct signals *signals = &run->signals;
	int number = (int)info->ssi_signo;
	uint64_t now = clock_monotonic_ms();
	if (number == signals->first && now - signals->first_ms < ECHO_MS)
		return;
	bool emergency = number == SIGQUIT || run->stops;
	if (!signals->first)
		*signals = (struct signals){signals->fd, number, now};
	AUTO_FREE char *sender =
		info->ssi_code == SI_KERNEL
			? mem_strdup("the terminal")
			: mem_format("pid %u, uid %u", info->ssi_pid, info->ssi_uid);
	loop_stop(run, emergency ? SIGKILL : number, REASON_STOPPED, EXIT_SIGNAL_BASE + number,
	          "stopped by SIG%s from %s", sigabbrev_np(number), sender);
}

static void pass_on(struct run *run, const struct signalfd_siginfo *info)
{
	if (run->payload_started)
		helper_signal(&run->init, (int)info->ssi_signo);
}

static void on_resize(struct run *run, const struct signalfd_siginfo *info)
{
	(void)info;
	streams_resize(&run->streams);
}

static void on_directory_change(struct run *run, const struct signalfd_siginfo *info)
{
	if (info->ssi_signo == SIGNAL_STOP_FILE)
		stop_triggers_look_for_files(run);
	else
		limits_look_at_scratch(run);
}

/* A suspended supervisor could not stop its run, so the job-control signals do nothing. */
static const struct {
	int number;
	void (*handle)(struct run *run, const struct signalfd_siginfo *info);
} handlers[] = {
	{SIGTERM, on_stop},
	{SIGINT, on_stop},
	{SIGHUP, on_stop},
	{SIGQUIT, on_stop},
	{SIGUSR1, pass_on},
	{SIGUSR2, pass_on},
	{SIGWINCH, on_resize},
	{SIGNAL_STOP_FILE, on_directory_change},
	{SIGNAL_SCRATCH, on_directory_change},
	{SIGTSTP},
	{SIGTTIN},
	{SIGTTOU},
	{SIGPIPE},
	{SIGXFSZ},
};

int signals_block(struct run *run, struct error *err)
{
	sigset_t handled;
	sigemptyset(&handled);
	for (size_t i = 0; i < COUNT_OF(handlers); i++)
		sigaddset(&handled, handlers[i].number);
	/* A blocked signal arrives even if the caller ignored it. Only nohup means that. */
	struct sigaction hangup;
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
		sigdelset(&handled, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	if (sigprocmask(SIG_BLOCK, &handled, NULL) < 0 ||
	    (run->signals.fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
		return error_system(err, "cannot take over the signals");
	return 0;
}

int signals_watch(struct run *run, struct error *err)
{
	return watch_fd(run, run->signals.fd, signals_take, err);
}

void signals_take(struct run *run)
{
	struct signalfd_siginfo waiting[COUNT_OF(handlers)];
	ssize_t size = read(run->signals.fd, waiting, sizeof waiting);
	for (ssize_t at = 0; at < size / (ssize_t)sizeof *waiting; at++)
		for (size_t i = 0; i < COUNT_OF(handlers); i++)
			if (handlers[i].number == (int)waiting[at].ssi_signo && handlers[i].handle)
				handlers[i].handle(run, &waiting[at]);
}

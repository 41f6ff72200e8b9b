#include "supervisor/control/signals.h"

#include "base/clock.h"
#include "base/fd.h"

#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* timeout(1) and sudo can deliver one signal twice: to the process and to its group. */
enum { ECHO_MS = 20 };

struct signals {
	int fd;
	struct signal_targets to;
	/* The first signal that asked for a stop, and when it came. */
	int first;
	uint64_t first_ms;
};

static void on_stop(struct signals *signals, const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;
	uint64_t now = clock_monotonic_ms();
	if (number == signals->first && now - signals->first_ms < ECHO_MS)
		return;
	if (!signals->first) {
		signals->first = number;
		signals->first_ms = now;
	}
	AUTO_FREE char *sender =
		info->ssi_code == SI_KERNEL
			? mem_strdup("the terminal")
			: mem_format("pid %u, uid %u", info->ssi_pid, info->ssi_uid);
	AUTO_FREE char *detail =
		mem_format("stopped by SIG%s from %s", sigabbrev_np(number), sender);
	struct cause cause = {.reason = REASON_STOPPED,
	                      .signal = number,
	                      .at_once =
	                              number == SIGQUIT || sink_reported(signals->to.sink)->stops,
	                      .is_for_all = number == SIGQUIT,
	                      .detail = detail};
	sink_request(signals->to.sink, &cause);
}

static void pass_on(struct signals *signals, const struct signalfd_siginfo *info)
{
	lifecycle_signal(signals->to.lifecycle, (int)info->ssi_signo);
}

static void on_resize(struct signals *signals, const struct signalfd_siginfo *info)
{
	(void)info;
	console_resize(signals->to.console);
}

static void on_directory_change(struct signals *signals, const struct signalfd_siginfo *info)
{
	if (info->ssi_signo == SIGNAL_STOP_FILE)
		stop_triggers_look_for_files(signals->to.triggers);
	else
		limits_look_at_scratch(signals->to.limits);
}

/* A suspended supervisor could not stop its run, so the job-control signals do nothing. */
static const struct {
	int number;
	void (*handle)(struct signals *signals, const struct signalfd_siginfo *info);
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

int signals_block(struct signals **signals, struct error *err)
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
	*signals = mem_alloc(sizeof **signals);
	(*signals)->fd = -1;
	if (sigprocmask(SIG_BLOCK, &handled, NULL) < 0 ||
	    ((*signals)->fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
		return error_system(err, "cannot take over the signals");
	return 0;
}

void signals_take(struct signals *signals)
{
	struct signalfd_siginfo waiting[COUNT_OF(handlers)];
	ssize_t size = read(signals->fd, waiting, sizeof waiting);
	for (ssize_t at = 0; at < size / (ssize_t)sizeof *waiting; at++)
		for (size_t i = 0; i < COUNT_OF(handlers); i++)
			if (handlers[i].number == (int)waiting[at].ssi_signo && handlers[i].handle)
				handlers[i].handle(signals, &waiting[at]);
}

void signals_take_stop(struct signals *signals, struct sink *sink)
{
	sigset_t stops;
	siginfo_t info;
	sigemptyset(&stops);
	for (size_t i = 0; i < COUNT_OF(handlers); i++)
		if (handlers[i].handle == on_stop)
			sigaddset(&stops, handlers[i].number);
	signals->to.sink = sink;
	if (sigtimedwait(&stops, &info, &(struct timespec){0}) > 0)
		on_stop(signals, &(struct signalfd_siginfo){.ssi_signo = (uint32_t)info.si_signo,
		                                            .ssi_code = info.si_code,
		                                            .ssi_pid = (uint32_t)info.si_pid,
		                                            .ssi_uid = info.si_uid});
}

static void on_signal(void *owner, int fd)
{
	(void)fd;
	signals_take(owner);
}

int signals_watch(struct signals *signals, struct loop *loop, const struct signal_targets *targets,
                  struct error *err)
{
	signals->to = *targets;
	return loop_watch(loop, signals->fd, on_signal, signals, err);
}

void signals_free(struct signals **signals)
{
	if (*signals)
		fd_close(&(*signals)->fd);
	mem_release(signals);
}

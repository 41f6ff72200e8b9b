#include "supervisor/run/ending.h"

#include "supervisor/advice/missing.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static const struct {
	int exit_code;
	bool gives_grace;
} reasons[REASON_CRASHED + 1] = {
	[REASON_ALREADY_DONE] = {.exit_code = 0},
	[REASON_DENIED] = {.exit_code = EXIT_DENIED, .gives_grace = true},
	[REASON_OUTPUTS_REJECTED] = {.exit_code = EXIT_OUTPUTS_REJECTED},
	[REASON_BUDGET] = {.exit_code = EXIT_BUDGET, .gives_grace = true},
	[REASON_TIMEOUT] = {.exit_code = EXIT_TIMEOUT, .gives_grace = true},
	[REASON_ERROR] = {.exit_code = EXIT_REFUSED},
	[REASON_OOM] = {.exit_code = EXIT_SIGNAL_BASE + SIGKILL},
	[REASON_STOPPED] = {.exit_code = EXIT_SIGNAL_BASE + SIGTERM, .gives_grace = true},
};

bool ending_offer(struct ending *ending, const struct cause *cause)
{
	/* `paddock kill` during the grace of a stop is what ends the run. */
	bool kills_a_stopped_run = ending->reason == REASON_STOPPED && cause->signal == SIGKILL;
	if (ending->reason != REASON_NONE && !kills_a_stopped_run)
		return false;
	ending->reason = cause->reason;
	ending->exit_code =
		cause->signal ? EXIT_SIGNAL_BASE + cause->signal : reasons[cause->reason].exit_code;
	snprintf(ending->detail, sizeof ending->detail, "%s", cause->detail);
	return true;
}

int ending_signal(const struct cause *cause)
{
	if (cause->at_once || !reasons[cause->reason].gives_grace)
		return SIGKILL;
	return cause->signal ? cause->signal : SIGTERM;
}

void ending_settle(struct ending *ending, const struct outcome *outcome, const char *exec_failure)
{
	int status = outcome->status;
	if (ending->reason != REASON_NONE)
		return;
	if (WIFSIGNALED(status)) {
		const char *name = sigabbrev_np(WTERMSIG(status));
		*ending = (struct ending){REASON_SIGNALED, EXIT_SIGNAL_BASE + WTERMSIG(status)};
		snprintf(ending->detail, sizeof ending->detail, "killed by signal %d (SIG%s)",
		         WTERMSIG(status), name ? name : "RT");
		return;
	}
	*ending = (struct ending){REASON_EXITED, WEXITSTATUS(status)};
	if (exec_failure)
		snprintf(ending->detail, sizeof ending->detail, "%s", exec_failure);
	else
		snprintf(ending->detail, sizeof ending->detail, "status %d%s", ending->exit_code,
		         ending->exit_code == EXIT_NOT_FOUND
		                 ? ", as when a program or library is missing inside; " MISSING_HINT
		                 : "");
}

bool ending_fail_late(struct ending *ending, const char *failure)
{
	if (ending->reason == REASON_ERROR)
		return false;
	struct ending late = {REASON_ERROR, EXIT_REFUSED};
	snprintf(late.detail, sizeof late.detail, "%.700s; the run had ended as %s: %.700s",
	         failure, result_reason_name(ending->reason), ending->detail);
	*ending = late;
	return true;
}

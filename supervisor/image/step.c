#include "supervisor/image/step.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/fd.h"
#include "protocol/importer.h"
#include "sandbox/host/lease.h"
#include "supervisor/common/install.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PROGRAM "paddock-importer"

enum { EXIT_TIMEOUT_MS = 5000 };

static _Noreturn void become_importer(const struct step *step, const char *program, int *fds,
                                      int count, pid_t parent)
{
	struct error err;
	int channel = fds[HELPER_CHANNEL];
	for (int i = 0; i < HELPER_CHANNEL; i++)
		fds[i] = fds[i] < 0 ? open("/dev/null", O_RDWR | O_CLOEXEC) : fds[i];
	if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == parent &&
	    setsid() >= 0 && fd_arrange(fds, count) == 0) {
		channel = HELPER_CHANNEL;
		execve(program, (char *[]){PROGRAM, host_argument(), NULL},
		       step->needs_variables ? environ : (char *[]){NULL});
	}
	error_fill(&err, 0, "cannot run %s", program);
	message_fail(channel, &err);
}

static int start(const struct step *step, struct child *importer, int *errors, struct error *err)
{
	int pair[2], ends[2];
	AUTO_FREE char *program = install_find_program(PROGRAM, err);
	if (!program)
		return error_result(err);
	TRY(lease_prepare(err));
	TRY(message_pair(pair, err));
	importer->channel = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	AUTO_CLOSE int settings = json_to_fd(step->settings);
	if (settings < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_system(err, "cannot start " PROGRAM);
	*errors = ends[0];
	AUTO_CLOSE int their_errors = ends[1];
	int fds[] = {step->input, step->output,
	             their_errors, [HELPER_CHANNEL] = theirs, [HELPER_SETTINGS] = settings};
	pid_t parent = getpid(), pid = fork();
	if (pid == 0)
		become_importer(step, program, fds, COUNT_OF(fds), parent);
	if (pid < 0)
		return error_system(err, "cannot start " PROGRAM);
	importer->pid = pid;
	return 0;
}

/* Returns false at the end of the pipe, when the importer and all that it has started are gone. */
static bool read_errors(struct step *step, int errors, int timeout_ms)
{
	char piece[sizeof step->errors / 2] = "";
	if (fd_wait(errors, POLLIN, timeout_ms) < 0)
		return true;
	if (read(errors, piece, sizeof piece - 1) <= 0)
		return false;
	size_t held = strlen(step->errors), room = sizeof step->errors - 1 - strlen(piece);
	size_t dropped = held > room ? held - room : 0;
	memmove(step->errors, step->errors + dropped, held - dropped);
	memcpy(step->errors + held - dropped, piece, strlen(piece) + 1);
	return true;
}

static int watch(struct step *step, int errors, const struct progress *progress, struct error *err)
{
	while (read_errors(step, errors, PROGRESS_TICK_MS)) {
		TRY(progress_check(progress, err));
		if (step->look)
			TRY(step->look(step->owner, err));
	}
	return 0;
}

static int take_outcome(struct step *step, struct child *importer, struct error *err)
{
	struct message *message = &step->done;
	int got = message_receive(importer->channel, message, NULL, 0);
	if (got > 0 && message->type == IMPORTER_DONE)
		return 0;
	if (got > 0 && message->type == MESSAGE_FAILED)
		return error_set(err, (int)message->number[0] > 0 ? (int)message->number[0] : EIO,
		                 "%s", message->text);
	kill(importer->pid, SIGKILL);
	AUTO_FREE char *death =
		child_describe_end(PROGRAM, (struct child_end){.status = child_reap(importer)});
	return error_set(err, EIO, "%s%s%s", death, *step->errors ? ": " : "", step->errors);
}

int step_run(struct step *step, const struct progress *progress, struct error *err)
{
	AUTO(child_dismiss) struct child importer = CHILD_NONE;
	AUTO_CLOSE int errors = -1;
	TRY(progress_check(progress, err));
	TRY(start(step, &importer, &errors, err));
	int result = watch(step, errors, progress, err);
	if (result == 0)
		return take_outcome(step, &importer, err);
	child_dismiss(&importer);
	/* Its folder can be removed only once nothing writes there. */
	uint64_t deadline_ms = clock_monotonic_ms() + EXIT_TIMEOUT_MS;
	while (read_errors(step, errors, PROGRESS_TICK_MS) && clock_monotonic_ms() < deadline_ms)
		continue;
	return result;
}

#include "supervisor/run/detach.h"

#include "base/fd.h"
#include "base/file.h"
#include "supervisor/caller.h"
#include "supervisor/run/watch.h"
#include "supervisor/say.h"
#include "supervisor/workload/display.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LOOK_MS = 10 };

/* A NUL, which no message has, says that the run is up. */
static int await_child(pid_t child, int messages, const char *id)
{
	char text[4096];
	int status = 0;
	bool up = false;
	for (ssize_t size; !up && (size = read(messages, text, sizeof text)) > 0;) {
		up = !text[size - 1];
		fd_write_all(STDERR_FILENO, text, (size_t)size - up);
	}
	if (!up && (waitpid(child, &status, 0) < 0 || !WIFEXITED(status)))
		return EXIT_REFUSED;
	if (!status)
		puts(id);
	if (!status && caller_has_input())
		say("standard input was not read, since the run is detached; mount a file instead");
	return WEXITSTATUS(status);
}

int detach_fork(const char *id)
{
	int ends[2] = {-1, -1};
	signal(SIGCHLD, SIG_DFL);
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
	if (child < 0) {
		say("cannot detach: %s", strerror(errno));
		return EXIT_REFUSED;
	}
	AUTO_CLOSE int messages = ends[0];
	if (child > 0) {
		fd_close(&ends[1]);
		return await_child(child, messages, id);
	}
	int nothing = open("/dev/null", O_RDWR);
	if (setsid() < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0 ||
	    dup2(ends[1], STDERR_FILENO) < 0)
		_exit(EXIT_REFUSED);
	messages = -1;
	close_range(STDERR_FILENO + 1, ~0U, 0);
	return -1;
}

void detach_when_up(struct run *run)
{
	int tmp = run->plan.scratch[SCRATCH_TMP];
	if (!run->options->detached || !run->init.pid)
		return;
	if (json_flag(run->options->profile, "display") && !file_exists(tmp, DISPLAY_READY_FILE)) {
		run->up_timer = run->up_timer ? run->up_timer : watch_timer(run, detach_when_up);
		watch_arm(run->up_timer, LOOK_MS);
		return;
	}
	fd_write_all(STDERR_FILENO, "", 1);
	dup2(STDOUT_FILENO, STDERR_FILENO);
}

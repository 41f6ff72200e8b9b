#include "supervisor/caller/detach.h"

#include "base/fd.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/say.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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

void detach_release_caller(void)
{
	fd_write_all(STDERR_FILENO, "", 1);
	dup2(STDOUT_FILENO, STDERR_FILENO);
}

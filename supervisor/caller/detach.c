#include "supervisor/caller/detach.h"

#include "base/fd.h"
#include "base/message.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/say.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A connector's client may hang up during the start, with no request waiting. That is passed on
 * through `*front`, which becomes -1 once there is no more to watch for. */
static void await_message(int messages, int *front)
{
	struct pollfd sources[] = {{messages, POLLIN}, {STDIN_FILENO, POLLIN}};
	if (*front < 0 || poll(sources, COUNT_OF(sources), -1) < 0 || !sources[1].revents)
		return;
	if (sources[1].revents == POLLHUP)
		shutdown(*front, SHUT_WR);
	*front = -1;
}

/* Passes the supervisor's messages on. No message has a NUL, and the announcement lies between two.
 * Returns it, or NULL. */
static char *await_announcement(int messages, int front)
{
	AUTO_BUFFER struct buffer text = {0};
	for (;;) {
		await_message(messages, &front);
		ssize_t size = read(messages, buffer_reserve(&text, 4096), 4096);
		if (size <= 0)
			return NULL;
		buffer_commit(&text, (size_t)size);
		fd_write_all(STDERR_FILENO, text.data, strlen(text.data));
		buffer_consume(&text, strlen(text.data));
		if (text.length && strlen(text.data + 1) + 1 < text.length)
			return mem_strdup(text.data + 1);
	}
}

static int await_child(pid_t child, int messages, int front, const char *otherwise)
{
	AUTO_FREE char *announcement = await_announcement(messages, front);
	int status = 0;
	if (!announcement && (waitpid(child, &status, 0) < 0 || !WIFEXITED(status)))
		return EXIT_REFUSED;
	if (!status && otherwise)
		fputs(announcement ? announcement : otherwise, stdout);
	if (!status && otherwise && caller_has_input())
		say("standard input was not read, since the run is detached; mount a file instead");
	return WEXITSTATUS(status);
}

/* The child keeps only its standard streams and its ends of the channels. */
static void leave_caller(int messages, struct detach_channels *channels, const int ends[2])
{
	enum { FIRST_KEPT = STDERR_FILENO + 1 };
	int nothing = open("/dev/null", O_RDWR);
	const int fds[] = {nothing, nothing, messages, ends[0], ends[1]};
	if (nothing < 0 || setsid() < 0 || fd_arrange(fds, FIRST_KEPT + channels->count) < 0 ||
	    close_range(FIRST_KEPT + (unsigned)channels->count, ~0U, 0) < 0 ||
	    close_range(FIRST_KEPT, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		_exit(EXIT_REFUSED);
	channels->front = channels->count > 0 ? FIRST_KEPT : -1;
	channels->claimer = channels->count > 1 ? FIRST_KEPT + 1 : -1;
}

int detach_fork(const char *otherwise, struct detach_channels *channels)
{
	int ends[2] = {-1, -1}, pairs[2][2] = {{-1, -1}, {-1, -1}};
	signal(SIGCHLD, SIG_DFL);
	bool is_ready = pipe2(ends, O_CLOEXEC) == 0;
	for (int i = 0; is_ready && i < channels->count; i++)
		is_ready = message_pair(pairs[i], &(struct error){0}) == 0;
	pid_t child = is_ready ? fork() : -1;
	if (child < 0) {
		say("cannot detach: %s", strerror(errno));
		return EXIT_REFUSED;
	}
	if (child == 0) {
		leave_caller(ends[1], channels, (int[]){pairs[0][1], pairs[1][1]});
		return -1;
	}
	AUTO_CLOSE int messages = ends[0];
	fd_close(&ends[1]);
	fd_close(&pairs[0][1]);
	fd_close(&pairs[1][1]);
	channels->front = pairs[0][0];
	channels->claimer = pairs[1][0];
	return await_child(child, messages, channels->front, channels->count ? NULL : otherwise);
}

bool detach_release_caller(const char *announcement)
{
	AUTO_BUFFER struct buffer text = {0};
	buffer_add(&text, "", 1);
	buffer_add(&text, announcement, strlen(announcement) + 1);
	bool is_heard = fd_write_all(STDERR_FILENO, text.data, text.length) == 0;
	dup2(STDOUT_FILENO, STDERR_FILENO);
	return is_heard;
}

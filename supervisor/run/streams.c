#include "supervisor/run/streams.h"

#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* As after 2>&1. One pipe for both then keeps the order of the payload's writes. */
static bool outputs_are_one(const struct streams *streams)
{
	struct stat out, errors;
	return fstat(streams->caller[STDOUT_FILENO], &out) == 0 &&
	       fstat(streams->caller[STDERR_FILENO], &errors) == 0 && out.st_dev == errors.st_dev &&
	       out.st_ino == errors.st_ino;
}

static int copy(int fd, int *to)
{
	return *to = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int open_pipes(struct streams *streams, uid_t owner)
{
	for (int i = 0; i < 3; i++) {
		int ends[2];
		if (i == STDERR_FILENO && outputs_are_one(streams))
			return copy(streams->payload[STDOUT_FILENO], &streams->payload[i]);
		TRY(pipe2(ends, O_CLOEXEC));
		streams->payload[i] = ends[i != STDIN_FILENO];
		streams->recorder[i] = ends[i == STDIN_FILENO];
		/* Opening /dev/stdout checks the pipe's owner. */
		TRY(fchown(ends[0], owner, owner));
	}
	return 0;
}

static int open_terminal(struct streams *streams, const struct root *root)
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
	TRY(streams->terminal = openat(root_find(root, "/dev/pts")->fd, "ptmx", flags));
	TRY(ioctl(streams->terminal, TIOCSPTLCK, &(int){0}));
	TRY(streams->payload[0] = ioctl(streams->terminal, TIOCGPTPEER, flags));
	TRY(fchown(streams->payload[0], root->owner, root->owner));
	for (int i = 0; i < 2; i++) {
		TRY(copy(streams->payload[0], &streams->payload[i + 1]));
		TRY(copy(streams->terminal, &streams->recorder[i]));
	}
	TRY(ioctl(streams->terminal, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80}));
	streams_resize(streams);
	return 0;
}

/* A job in the background leaves the terminal alone. */
static int make_raw(struct streams *streams)
{
	pid_t foreground = tcgetpgrp(streams->caller[STDIN_FILENO]);
	if (tcgetattr(streams->caller[STDIN_FILENO], &streams->modes) < 0 ||
	    (foreground > 0 && foreground != getpgrp()))
		return 0;
	struct termios raw = streams->modes;
	cfmakeraw(&raw);
	TRY(tcsetattr(streams->payload[0], TCSANOW, &streams->modes));
	TRY(tcsetattr(streams->caller[STDIN_FILENO], TCSANOW, &raw));
	streams->raw = true;
	return 0;
}

int streams_open(struct streams *streams, const struct root *root, bool terminal, struct error *err)
{
	if (!terminal && open_pipes(streams, root->owner) < 0)
		return error_system(err, "cannot make pipes for the payload");
	if (terminal && (open_terminal(streams, root) < 0 || make_raw(streams) < 0))
		return error_system(err, "cannot make a terminal for the payload");
	return 0;
}

static bool input_is_null(const struct streams *streams)
{
	struct stat status;
	return fstat(streams->caller[STDIN_FILENO], &status) == 0 && S_ISCHR(status.st_mode) &&
	       status.st_rdev == makedev(1, 3);
}

void streams_hand_to_payload(struct streams *streams)
{
	for (int i = 0; i < 3; i++)
		fd_close(&streams->payload[i]);
	if (input_is_null(streams))
		fd_close(&streams->recorder[STDIN_FILENO]);
}

bool streams_have_input(const struct streams *streams)
{
	struct pollfd input = {streams->caller[STDIN_FILENO], POLLIN};
	return !input_is_null(streams) && (poll(&input, 1, 0) < 0 || input.revents & POLLIN);
}

bool streams_have_output(const struct streams *streams)
{
	struct pollfd ends[] = {{streams->recorder[STDOUT_FILENO], POLLIN},
	                        {streams->recorder[STDERR_FILENO], POLLIN}};
	return poll(ends, COUNT_OF(ends), 0) < 0 || (ends[0].revents | ends[1].revents) & POLLIN;
}

void streams_hand_over(struct streams *streams)
{
	for (int i = 0; i < 3; i++) {
		fd_close(&streams->payload[i]);
		fd_close(&streams->recorder[i]);
	}
}

void streams_resize(const struct streams *streams)
{
	struct winsize size;
	for (int fd = 0; fd < 3 && streams->terminal >= 0; fd++)
		if (ioctl(streams->caller[fd], TIOCGWINSZ, &size) == 0 && size.ws_col) {
			ioctl(streams->terminal, TIOCSWINSZ, &size);
			return;
		}
}

void streams_close(struct streams *streams)
{
	streams_hand_over(streams);
	fd_close(&streams->terminal);
	if (streams->raw)
		tcsetattr(streams->caller[STDIN_FILENO], TCSANOW, &streams->modes);
	streams->raw = false;
}

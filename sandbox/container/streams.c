#include "sandbox/container/streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int copy(int fd, int *to)
{
	return *to = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int make_pipes(bool merged, uid_t owner, int inner[3], int outer[3])
{
	for (int i = 0; i < (merged ? 2 : 3); i++) {
		int ends[2];
		TRY(pipe2(ends, O_CLOEXEC));
		inner[i] = ends[i != STDIN_FILENO];
		outer[i] = ends[i == STDIN_FILENO];
		/* Opening /dev/stdout checks the pipe's owner. */
		TRY(fchown(ends[0], owner, owner));
	}
	return merged ? copy(inner[STDOUT_FILENO], &inner[STDERR_FILENO]) : 0;
}

/* Makes standard output and error copies of standard input. */
static int share_input(uid_t owner, int inner[3])
{
	TRY(fchown(inner[STDIN_FILENO], owner, owner));
	TRY(copy(inner[STDIN_FILENO], &inner[STDOUT_FILENO]));
	return copy(inner[STDIN_FILENO], &inner[STDERR_FILENO]);
}

static int make_socket(uid_t owner, int inner[3], int outer[3])
{
	int ends[2];
	TRY(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	inner[STDIN_FILENO] = ends[0];
	outer[STDOUT_FILENO] = ends[1];
	return share_input(owner, inner);
}

static int make_terminal(int terminals, uid_t owner, int inner[3], int outer[3])
{
	const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
	int master = outer[STDIN_FILENO] = openat(terminals, "ptmx", flags);
	TRY(master);
	TRY(copy(master, &outer[STDOUT_FILENO]));
	TRY(ioctl(master, TIOCSPTLCK, &(int){0}));
	TRY(ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80}));
	TRY(inner[STDIN_FILENO] = ioctl(master, TIOCGPTPEER, flags));
	return share_input(owner, inner);
}

int streams_make(enum stream_kind kind, int terminals, uid_t owner, int inner[3], int outer[3],
                 struct error *err)
{
	if (kind == STREAMS_TERMINAL)
		return make_terminal(terminals, owner, inner, outer) < 0
		               ? error_system(err, "cannot make a terminal for the payload")
		               : 0;
	int result = kind == STREAMS_SOCKET
	                     ? make_socket(owner, inner, outer)
	                     : make_pipes(kind == STREAMS_MERGED, owner, inner, outer);
	return result < 0 ? error_system(err, "cannot make pipes for the payload") : 0;
}

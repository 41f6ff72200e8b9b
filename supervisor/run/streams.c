#include "supervisor/run/streams.h"

#include "base/fd.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

bool streams_are_merged(const struct streams *streams)
{
	struct stat out, errors;
	return fstat(streams->caller[STDOUT_FILENO], &out) == 0 &&
	       fstat(streams->caller[STDERR_FILENO], &errors) == 0 && out.st_dev == errors.st_dev &&
	       out.st_ino == errors.st_ino;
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
	TRY(streams->sandbox->ops->set_terminal(streams->sandbox, streams->terminal,
	                                        &streams->modes, NULL));
	TRY(tcsetattr(streams->caller[STDIN_FILENO], TCSANOW, &raw));
	streams->is_raw = true;
	return 0;
}

int streams_open(struct streams *streams, struct sandbox *sandbox, bool terminal, struct error *err)
{
	streams->sandbox = sandbox;
	if (!terminal)
		return sandbox->ops->open_streams(
			sandbox, streams_are_merged(streams) ? STREAMS_MERGED : STREAMS_PIPES,
			streams->ends, err);
	TRY(sandbox->ops->open_streams(sandbox, STREAMS_TERMINAL, streams->ends, err));
	if ((streams->terminal = fcntl(streams->ends[0], F_DUPFD_CLOEXEC, 0)) < 0 ||
	    make_raw(streams) < 0)
		return error_system(err, "cannot make a terminal for the payload");
	streams_resize(streams);
	return 0;
}

void streams_hand_over(struct streams *streams)
{
	for (size_t i = 0; i < COUNT_OF(streams->ends); i++)
		fd_close(&streams->ends[i]);
}

void streams_resize(const struct streams *streams)
{
	struct winsize size;
	for (int fd = 0; fd < 3 && streams->terminal >= 0; fd++)
		if (ioctl(streams->caller[fd], TIOCGWINSZ, &size) == 0 && size.ws_col) {
			streams->sandbox->ops->set_terminal(streams->sandbox, streams->terminal,
			                                    NULL, &size);
			return;
		}
}

void streams_close(struct streams *streams)
{
	streams_hand_over(streams);
	fd_close(&streams->terminal);
	if (streams->is_raw)
		tcsetattr(streams->caller[STDIN_FILENO], TCSANOW, &streams->modes);
	streams->is_raw = false;
}

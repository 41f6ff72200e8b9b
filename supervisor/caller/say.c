#include "supervisor/caller/say.h"

#include "base/fd.h"
#include "base/text.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { TIMEOUT_S = 2 };

static void interrupt(int number)
{
	(void)number;
}

/* The descriptor's flags are shared with the caller, so it cannot be made non-blocking. */
static void write_briefly(const char *line)
{
	sigset_t alarm_only, before;
	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
	sigprocmask(SIG_UNBLOCK, &alarm_only, &before);
	alarm(TIMEOUT_S);
	while (write(STDERR_FILENO, line, strlen(line)) < 0 && errno == EAGAIN &&
	       fd_wait(STDERR_FILENO, POLLOUT, TIMEOUT_S * 1000) == 0)
		;
	alarm(0);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

void say(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = mem_vformat(format, args);
	va_end(args);
	AUTO_FREE char *safe = text_escape(text);
	AUTO_FREE char *line = mem_format("paddock: %s\n", safe);
	write_briefly(line);
}

int say_error(const struct error *err)
{
	say("%s", err->text);
	return EXIT_REFUSED;
}

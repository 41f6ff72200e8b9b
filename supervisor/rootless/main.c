/* paddock-rootless lets an ordinary user run Paddock. It has no privilege of its own.
 *
 * It enters a user namespace in which the user is uid 0, and the user's subordinate ids are 1 to
 * 65536, and a mount namespace that belongs to it. There it runs the front again. The front and the
 * monitor can then lease ids, make namespaces and mount, as root's do, but their capabilities reach
 * nothing that is not the user's. sandbox/host/host.h has what differs from there on. */
#include "base/file.h"
#include "protocol/rootless.h"
#include "supervisor/rootless/namespace.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int enter_and_run(char **words)
{
	struct error err;
	/* An ignored SIGCHLD would lose the exit status of newuidmap. */
	sighandler_t callers = signal(SIGCHLD, SIG_DFL);
	bool has_entered = namespace_enter(words[0], &err) == 0;
	signal(SIGCHLD, callers);
	if (setenv(ROOTLESS_VARIABLE, has_entered ? "" : err.text, true) == 0)
		execv(words[0], words + 1);
	fprintf(stderr, "paddock: cannot run %s: %s\n", words[0], strerror(errno));
	return EXIT_REFUSED;
}

/* A program that sees uid 0 looks for root's settings, and D-Bus would refuse it. */
static int run_as_user(char **words)
{
	struct error err;
	if (namespace_show_own_ids(&err) == 0) {
		setenv(ROOTLESS_VARIABLE, "a key or approval command cannot run Paddock", true);
		execvp(words[0], words);
		error_fill(&err, 0, "cannot run %s", words[0]);
	}
	fprintf(stderr, "paddock: %s\n", err.text);
	return EXIT_REFUSED;
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		fputs("paddock: " ROOTLESS_PROGRAM " is for paddock to run\n", stderr);
		return EXIT_REFUSED;
	}
	return strcmp(argv[1], ROOTLESS_AS_USER) == 0 ? run_as_user(argv + 2)
	                                              : enter_and_run(argv + 1);
}

#include "supervisor/control/connector.h"

#include "base/credentials.h"
#include "base/fd.h"
#include "protocol/connection.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/say.h"
#include "supervisor/common/install.h"
#include "supervisor/record/parser.h"

#include <fcntl.h>
#include <unistd.h>

static int become(int channel, int claimer, const char *command, struct error *err)
{
	const int fds[] = {
		STDIN_FILENO, STDOUT_FILENO,
		STDERR_FILENO, [CONNECTOR_CHANNEL] = channel, [CONNECTOR_CLAIMER] = claimer};
	AUTO_FREE char *who = caller_describe(command);
	parser_stop();
	int program = install_open_program("paddock-connector", err);
	TRY(program);
	TRY(credentials_drop(CREDENTIALS_NOBODY, err));
	if (fcntl(channel, F_SETFL, 0) == 0 &&
	    (program = fcntl(program, F_DUPFD_CLOEXEC, COUNT_OF(fds))) >= 0 &&
	    fd_arrange(fds, COUNT_OF(fds)) == 0)
		execveat(program, "", (char *[]){"paddock-connector", who, NULL}, (char *[]){NULL},
		         AT_EMPTY_PATH);
	return error_system(err, "cannot run paddock-connector");
}

int connector_become(int channel, int claimer, const char *command)
{
	struct error err;
	become(channel, claimer, command, &err);
	return say_error(&err);
}

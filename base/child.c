#include "base/child.h"

#include "base/fd.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int child_reap(struct child *child)
{
	/* A status that cannot be had must not pass for success. */
	int status = SIGKILL;
	if (child->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	child->pid = 0;
	return status;
}

void child_close(struct child *child)
{
	fd_close(&child->pidfd);
	fd_close(&child->channel);
	child->pid = 0;
}

void child_dismiss(struct child *child)
{
	if (child->pid > 0)
		kill(child->pid, SIGKILL);
	child_reap(child);
	child_close(child);
}

char *child_describe_end(const char *name, struct child_end end)
{
	if (!WIFSIGNALED(end.status))
		return mem_format("%s exited with status %d", name, WEXITSTATUS(end.status));
	if (WTERMSIG(end.status) == SIGABRT)
		return mem_format("%s aborted (SIGABRT), which is a fault in Paddock or one of its "
		                  "libraries",
		                  name);
	if (end.out_of_memory)
		return mem_format("%s was killed because Paddock's helpers ran out of memory",
		                  name);
	return mem_format("%s was killed by signal %d", name, WTERMSIG(end.status));
}

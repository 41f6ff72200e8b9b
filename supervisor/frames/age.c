#include "supervisor/frames/age.h"

#include "base/child.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TIMEOUT_S = 60, EXIT_NO_AGE = 127 };

static _Noreturn void become_age(const struct list *recipients, const int streams[3])
{
	struct error err;
	struct list words = list_of("age", NULL);
	EACH (recipient, *recipients)
		list_format(&words, "--recipient=%s", *recipient);
	sigset_t none;
	sigemptyset(&none);
	/* In a session of its own, it is spared a second Ctrl-C. */
	if (setsid() < 0 || fd_arrange(streams, 3) < 0 ||
	    (geteuid() == 0 && credentials_drop(CREDENTIALS_NOBODY, &err) < 0))
		_exit(EXIT_REFUSED);
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &none, NULL);
	alarm(TIMEOUT_S);
	/* The caller's PATH may be a job's submitter's. */
	if (clearenv() == 0 && setenv("PATH", AGE_SEARCH_PATH, true) == 0)
		execvp("age", words.items);
	_exit(EXIT_NO_AGE);
}

static int explain(int status, int said, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	if (child_exit_code(status) == EXIT_NO_AGE)
		return error_set(err, ENOENT,
		                 "cannot run the program age; install the package age");
	if (lseek(said, 0, SEEK_SET) == 0)
		fd_read_all(said, 64 * KIB, &text);
	AUTO_FREE char *end = child_describe_end("age", (struct child_end){status});
	const char *why = text.length ? text.data : end;
	return error_set(err, EIO, "%.*s", (int)strcspn(why, "\n"), why);
}

int age_encrypt(const struct frame_list *frames, const struct list *recipients, int out,
                struct error *err)
{
	int ends[2];
	AUTO_CLOSE int said = fd_from_memory("", 0);
	if (said < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_system(err, "cannot make a pipe for age");
	struct child age = {.pid = fork(), .pidfd = -1, .channel = -1};
	if (age.pid == 0)
		become_age(recipients, (int[]){ends[0], out, said});
	int result = age.pid < 0 ? error_system(err, "cannot start age") : 0;
	fd_close(&ends[0]);
	if (result == 0 && frames->count && frame_list_write(frames, ends[1]) < 0)
		result = error_system(err, "cannot pass the frames to age");
	fd_close(&ends[1]);
	int status = age.pid < 0 ? 0 : child_reap(&age);
	return status ? explain(status, said, err) : result;
}

int age_check(const struct list *recipients, struct error *err)
{
	AUTO_CLOSE int out = fd_from_memory("", 0);
	if (out < 0)
		return error_system(err, "cannot make a file in memory for age");
	return age_encrypt(&(struct frame_list){0}, recipients, out, err);
}

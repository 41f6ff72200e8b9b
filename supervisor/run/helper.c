#include "supervisor/run/helper.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/message.h"
#include "base/path.h"
#include "protocol/helper.h"
#include "supervisor/say.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int helper_open(const char *name, struct error *err)
{
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	if (!self)
		return error_system(err, "cannot read /proc/self/exe");
	AUTO_FREE char *folder = path_parent(self);
	AUTO_FREE char *beside = path_join(folder, name);
	AUTO_FREE char *installed = mem_format("%s/../libexec/paddock/%s", folder, name);
	int fd = open(beside, O_PATH | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		fd = open(installed, O_PATH | O_CLOEXEC);
	if (fd >= 0)
		return fd;
	error_fill(err, 0, "cannot open %s or %s", beside, installed);
	return error_remedy(err, "install Paddock with `make install`, which copies all its parts");
}

char *helper_data_folder(const char *name, const char *file)
{
	static const char *const places[] = {"../share/paddock", "..", "../.."};
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	AUTO_FREE char *folder = path_parent(self ? self : "/");
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO_FREE char *top = path_normalise(folder, places[i]);
		AUTO_FREE char *mark = mem_format("%s/profiles/code.json", top);
		AUTO_FREE char *wanted = mem_format("%s/%s/%s", top, name, file);
		if (file_exists(AT_FDCWD, mark))
			return file_exists(AT_FDCWD, wanted) ? path_join(top, name) : NULL;
	}
	return NULL;
}

struct launch {
	int program;
	int channel;
	int settings;
	struct cgroup_fds cgroup_fds;
};

static void close_launch(struct launch *launch)
{
	fd_close(&launch->program);
	fd_close(&launch->channel);
	fd_close(&launch->settings);
	cgroup_close_fds(&launch->cgroup_fds);
}

/* Returns only on failure. */
static int become_helper(const struct helper_spec *spec, struct launch *launch, struct error *err)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	TRY(cgroup_enter(&launch->cgroup_fds, err));
	int count = HELPER_FIRST_OWN_FD + (int)spec->fd_count;
	AUTO_FREE int *fds = mem_resize(NULL, (size_t)count, sizeof *fds);
	AUTO_CLOSE int nothing = spec->streams ? -1 : open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int i = 0; i < count; i++)
		fds[i] = i >= HELPER_FIRST_OWN_FD              ? spec->fds[i - HELPER_FIRST_OWN_FD]
		         : spec->streams && i < HELPER_CHANNEL ? spec->streams[i]
		                                               : nothing;
	fds[HELPER_CHANNEL] = launch->channel;
	fds[HELPER_SETTINGS] = launch->settings;
	int program = fcntl(launch->program, F_DUPFD_CLOEXEC, count);
	if (program < 0 || fd_arrange(fds, count) < 0)
		return error_system(err, "cannot pass descriptors to %s", spec->name);
	launch->channel = HELPER_CHANNEL;
	execveat(program, "", (char *[]){(char *)spec->name, NULL}, (char *[]){NULL},
	         AT_EMPTY_PATH);
	return error_system(err, "cannot run %s", spec->name);
}

int helper_start(const struct helper_spec *spec, struct child *child, struct error *err)
{
	AUTO(close_launch) struct launch launch = {-1, -1, -1, CGROUP_FDS_NONE};
	TRY(launch.program = helper_open(spec->name, err));
	TRY(cgroup_open_fds(spec->cgroup, &launch.cgroup_fds, err));
	AUTO_FREE char *settings = json_format(spec->settings, false);
	if ((launch.settings = fd_from_memory(settings, strlen(settings))) < 0)
		return error_system(err, "cannot pass its settings to %s", spec->name);
	int pair[2], pidfd = -1;
	TRY(message_pair(pair, err));
	AUTO_CLOSE int ours = pair[0];
	launch.channel = pair[1];
	pid_t pid = cgroup_fork(&launch.cgroup_fds, 0, &pidfd);
	if (pid < 0)
		return error_system(err, "cannot start %s", spec->name);
	if (pid == 0) {
		become_helper(spec, &launch, err);
		message_fail(launch.channel, err);
	}
	*child = (struct child){pid, pidfd, fd_take(&ours)};
	return 0;
}

void helper_signal(const struct child *child, int number)
{
	if (child->pid > 0)
		kill(child->pid, number);
}

void helper_tell(const struct child *child, const struct message *message, int fd)
{
	int result = child->pid > 0 ? message_send(child->channel, message, fd) : 0;
	if (!result || result == -EPIPE || result == -ECONNRESET || result == -EAGAIN)
		return;
	say("cannot send a message to a part of Paddock: %s", strerror(-result));
	helper_signal(child, SIGKILL);
}

int helper_reap(struct child *child)
{
	int status = 0;
	if (child->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	child->pid = 0;
	return status;
}

char *helper_describe_death(const struct cgroup *cgroup, const char *name, int status)
{
	if (!WIFSIGNALED(status))
		return mem_format("%s exited with status %d", name, WEXITSTATUS(status));
	if (WTERMSIG(status) == SIGABRT)
		return mem_format("%s aborted (SIGABRT), which is a fault in Paddock or one of its "
		                  "libraries",
		                  name);
	if (WTERMSIG(status) == SIGKILL && cgroup_helpers_ran_out_of_memory(cgroup))
		return mem_format("%s was killed because Paddock's helpers ran out of memory",
		                  name);
	return mem_format("%s was killed by signal %d", name, WTERMSIG(status));
}

void helper_dismiss(struct child *child)
{
	helper_signal(child, SIGKILL);
	helper_reap(child);
	fd_close(&child->pidfd);
	fd_close(&child->channel);
}

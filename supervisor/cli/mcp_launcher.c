#include "supervisor/cli/mcp_launcher.h"

#include "base/child.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "sandbox/program.h"
#include "supervisor/caller/say.h"
#include "supervisor/control/slot.h"
#include "supervisor/record/parser.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* The same Node then runs Playwright inside. */
#define NODE_FOLDERS "/usr/local/bin:/usr/bin"

enum { MAX_SANDBOXES = 12, FIRST_HANDLE = 3 };

struct launcher {
	const struct mcp_launch *launch;
	struct slot slot;
	int listeners[MCP_KINDS], handles[MCP_KINDS], signals;
	sigset_t callers_mask;
	/* 0 once it has ended. */
	pid_t server;
	int status;
	size_t connector_count;
};

static void close_listeners(struct launcher *launcher)
{
	for (enum mcp_kind kind = 0; kind < MCP_KINDS; kind++) {
		fd_close(&launcher->listeners[kind]);
		fd_close(&launcher->handles[kind]);
	}
}

static void free_launcher(struct launcher *launcher)
{
	close_listeners(launcher);
	fd_close(&launcher->signals);
	slot_release(&launcher->slot, &(struct error){0});
}

static int make_listener(struct launcher *launcher, enum mcp_kind kind, struct error *err)
{
	uid_t uid = slot_id(&launcher->slot, LEASE_GATE);
	AUTO_FREE char *path = lease_path(launcher->slot.lease.slot, SLOT_SOCKET_SUFFIX);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	int listener = launcher->listeners[kind] =
		socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(listener, MAX_SANDBOXES) < 0 || chown(path, uid, uid) < 0 ||
	    (launcher->handles[kind] = open(path, O_PATH | O_CLOEXEC)) < 0 || unlink(path) < 0)
		return error_system(err, "cannot make a socket for the MCP server");
	return 0;
}

/* The server's folder may lie in a private home. So Node starts in it, and is kept from resolving
 * its path. Returns only on failure. */
static int become_server(const struct launcher *launcher, const char *node, struct error *err)
{
	int fds[FIRST_HANDLE + MCP_KINDS] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
	AUTO_FREE char *settings = json_format(launcher->launch->settings, false);
	for (enum mcp_kind kind = 0; kind < MCP_KINDS; kind++)
		fds[FIRST_HANDLE + kind] = launcher->handles[kind];
	if (chdir(launcher->launch->folder) < 0 ||
	    sigprocmask(SIG_SETMASK, &launcher->callers_mask, NULL) < 0)
		return error_system(err, "cannot enter %s", launcher->launch->folder);
	TRY(credentials_drop_as_child(slot_id(&launcher->slot, LEASE_GATE), err));
	if (access("dist/main.js", R_OK) < 0)
		return error_system(
			err, "the MCP server runs without root, so all must be able to read %s",
			launcher->launch->folder);
	if (fd_arrange(fds, COUNT_OF(fds)) == 0)
		execve(node,
		       (char *[]){"node", "--preserve-symlinks", "--preserve-symlinks-main",
		                  "/proc/self/cwd/dist/main.js", settings, NULL},
		       (char *[]){"LANG=C.UTF-8", NULL});
	return error_system(err, "cannot run %s", node);
}

static int start_server(struct launcher *launcher, struct error *err)
{
	AUTO_FREE char *node = program_search("node", NODE_FOLDERS);
	if (!node)
		return error_set(err, ENOENT,
		                 "the MCP server needs Node in /usr/bin or /usr/local/bin; "
		                 "install.sh --agent installs it");
	sigset_t taken;
	sigemptyset(&taken);
	for (const int *number = (int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0}; *number; number++)
		sigaddset(&taken, *number);
	signal(SIGCHLD, SIG_DFL);
	if (sigprocmask(SIG_BLOCK, &taken, &launcher->callers_mask) < 0 ||
	    (launcher->signals = signalfd(-1, &taken, SFD_CLOEXEC)) < 0 ||
	    (launcher->server = fork()) < 0)
		return error_system(err, "cannot start the MCP server");
	if (launcher->server)
		return 0;
	become_server(launcher, node, err);
	_exit(say_error(err));
}

/* The server sees a connection that is refused here end at once. */
static void open_sandbox(struct launcher *launcher, enum mcp_kind kind)
{
	AUTO_CLOSE int connection = accept4(launcher->listeners[kind], NULL, NULL, SOCK_CLOEXEC);
	pid_t pid = connection < 0 || launcher->connector_count == MAX_SANDBOXES ? -1 : fork();
	launcher->connector_count += pid > 0;
	if (pid)
		return;
	close_listeners(launcher);
	lease_close(&launcher->slot.lease);
	if (dup2(connection, STDIN_FILENO) < 0 || dup2(connection, STDOUT_FILENO) < 0 ||
	    sigprocmask(SIG_SETMASK, &launcher->callers_mask, NULL) < 0)
		_exit(EXIT_REFUSED);
	_exit(launcher->launch->open_sandbox(launcher->launch->owner, kind));
}

/* Without the server, each connector's input ends, and that stops its sandbox. */
static void take_signal(struct launcher *launcher)
{
	struct signalfd_siginfo taken = {0};
	if (read(launcher->signals, &taken, sizeof taken) > 0 && taken.ssi_signo != SIGCHLD)
		kill(launcher->server, SIGKILL);
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		if (pid == launcher->server) {
			launcher->server = 0;
			launcher->status = child_exit_code(status);
		} else {
			launcher->connector_count--;
		}
}

int mcp_launch(const struct mcp_launch *launch, struct error *err)
{
	AUTO(free_launcher)
	struct launcher launcher = {.launch = launch,
	                            .slot.lease = LEASE_NONE,
	                            .listeners = {[0 ... MCP_KINDS - 1] = -1},
	                            .handles = {[0 ... MCP_KINDS - 1] = -1},
	                            .signals = -1};
	TRY(slot_take(&launcher.slot, err));
	parser_stop();
	for (enum mcp_kind kind = 0; kind < MCP_KINDS; kind++)
		TRY(make_listener(&launcher, kind, err));
	TRY(start_server(&launcher, err));
	while (launcher.server) {
		struct pollfd sources[MCP_KINDS + 1] = {[MCP_KINDS] = {launcher.signals, POLLIN}};
		for (enum mcp_kind kind = 0; kind < MCP_KINDS; kind++)
			sources[kind] = (struct pollfd){launcher.listeners[kind], POLLIN};
		if (poll(sources, COUNT_OF(sources), -1) < 0)
			continue;
		for (enum mcp_kind kind = 0; kind < MCP_KINDS; kind++)
			if (sources[kind].revents)
				open_sandbox(&launcher, kind);
		if (sources[MCP_KINDS].revents)
			take_signal(&launcher);
	}
	while (wait(NULL) > 0)
		;
	return launcher.status;
}

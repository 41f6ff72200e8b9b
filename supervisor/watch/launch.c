#include "supervisor/watch/launch.h"

#include "base/child.h"
#include "base/credentials.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/rights.h"
#include "supervisor/caller/say.h"
#include "supervisor/common/install.h"
#include "supervisor/control/slot.h"
#include "supervisor/frames/age.h"
#include "supervisor/record/parser.h"
#include "supervisor/watch/broker.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define BOOT_FILE "server/boot.py"
#define BOOTSTRAP "import json; FILES = json.load(open(3)); exec(FILES['" BOOT_FILE "'])"

static int pass_json(const cJSON *value, struct error *err)
{
	int fd = json_to_fd(value);
	return fd < 0 ? error_system(err, "cannot pass a file to the console's server") : fd;
}

/* The server's uid may be unable to enter the folder that Paddock is installed in. */
static int pack_files(struct error *err)
{
	AUTO_FREE char *folder = install_data_folder("watch", BOOT_FILE);
	if (!folder)
		return error_set(
			err, ENOENT,
			"the console is not installed; install the package paddock-agent, or "
			"run install.sh");
	AUTO_LIST struct list paths = file_glob(folder, "*/*.*");
	AUTO_JSON cJSON *files = cJSON_CreateObject();
	EACH (path, paths) {
		AUTO_BUFFER struct buffer text = {0};
		TRY(file_read_text(*path, MIB, &text, err));
		json_set_text(files, *path + strlen(folder) + 1, buffer_text(&text));
	}
	return pass_json(files, err);
}

static int pack_settings(const struct scope *scope, const struct arguments *arguments,
                         const struct watch_task *task, struct error *err)
{
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	json_set_text(settings, "run", scope->id ? scope->id : "");
	json_set_flag(settings, "is_live", scope->is_live);
	json_set_flag(settings, "is_submitter", scope->only_of);
	json_set_flag(settings, "serves", task->listener >= 0);
	json_set_flag(settings, "has_identity", options_get(arguments, "identity"));
	return pass_json(settings, err);
}

/* A child opens it, with the caller's rights. */
static int open_identity(const char *path, struct error *err)
{
	int pair[2], fd = -1;
	struct message reply;
	TRY(message_pair(pair, err));
	AUTO_CLOSE int ours = pair[0];
	struct child opener = {.pid = fork()};
	if (opener.pid == 0) {
		if (rights_take(caller_owner(), err) < 0)
			message_fail(pair[1], err);
		if ((fd = open(path, O_RDONLY | O_NOCTTY)) < 0) {
			error_fill(err, 0, "--identity: cannot read %s", path);
			message_fail(pair[1], err);
		}
		_exit(message_send(pair[1], &(struct message){0}, fd) < 0);
	}
	fd_close(&pair[1]);
	if (opener.pid < 0)
		return error_system(err, "cannot read %s", path);
	int got = message_receive(ours, &reply, &fd, 0);
	child_reap(&opener);
	return fd >= 0 ? fd
	               : error_set(err, EIO, "%s", got > 0 ? reply.text : "cannot read the key");
}

/* In a session of its own, the server cannot type into the caller's terminal. It dies with the
 * broker. */
static _Noreturn void become_server(const int *fds, int count, uid_t uid)
{
	struct error err;
	char *variables[] = {"LANG=C.UTF-8", ("PATH=" AGE_SEARCH_PATH), NULL};
	if (credentials_drop_as_child(uid, &err) < 0)
		_exit(say_error(&err));
	if (setsid() >= 0 && chdir("/") == 0 && fd_arrange(fds, count) == 0)
		execve("/usr/bin/python3",
		       (char *[]){"/usr/bin/python3", "-I", "-c", (BOOTSTRAP), NULL}, variables);
	say("cannot run /usr/bin/python3: %s", strerror(errno));
	_exit(EXIT_REFUSED);
}

static int run_server(const struct arguments *arguments, const struct watch_task *task,
                      struct slot *slot, struct error *err)
{
	AUTO_SCOPE struct scope scope = SCOPE_NONE;
	const char *key = options_get(arguments, "identity");
	TRY(scope_open(&scope, arguments, err));
	AUTO_CLOSE int identity = -1;
	if (key)
		TRY(identity = open_identity(key, err));
	AUTO_CLOSE int files = pack_files(err);
	TRY(files);
	AUTO_CLOSE int settings = pack_settings(&scope, arguments, task, err);
	TRY(settings);
	TRY(slot_take(slot, err));
	parser_stop();
	int pair[2];
	TRY(message_pair(pair, err));
	AUTO_CLOSE int ours = pair[0];
	const int fds[] = {-1,       task->output, STDERR_FILENO,  files,
	                   settings, pair[1],      task->listener, identity};
	struct child server = {.pid = fork()};
	if (server.pid == 0)
		become_server(fds, COUNT_OF(fds), slot_id(slot, LEASE_GATE));
	fd_close(&pair[1]);
	if (server.pid < 0)
		return error_system(err, "cannot start the console's server");
	int signalled = broker_serve(&scope, ours, err);
	if (signalled)
		kill(server.pid, SIGKILL);
	int status = child_reap(&server);
	if (signalled > 0 && task->listener < 0)
		return error_set(err, EINTR, "interrupted; no page was written");
	if (signalled)
		return signalled;
	return status ? error_set(err, EIO, "the console's server failed") : 0;
}

int watch_launch(const struct arguments *arguments, const struct watch_task *task,
                 struct error *err)
{
	struct slot slot = {LEASE_NONE};
	int result = run_server(arguments, task, &slot, err);
	slot_release(&slot, &(struct error){0});
	return result;
}

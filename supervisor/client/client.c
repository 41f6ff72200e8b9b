#include "supervisor/client/client.h"

#include "base/fd.h"
#include "sandbox/host/host.h"
#include "supervisor/common/install.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

/* A monitor that has not answered for this long may have been suspended. */
enum { WAKE_AFTER_MS = 2000, MAX_REPLY_BYTES = 16 << 20 };

struct client {
	struct child monitor;
	bool is_sealed;
	/* Why the monitor is gone, or NULL. */
	char *failure;
};

/* The caller's environment may have secrets, so the monitor gets none of it but the name of the
 * state directory, by which `ps e` tells whose it is. */
static int spawn(char *program, int channel, pid_t *pid)
{
	const char *state_dir = getenv("PADDOCK_STATE_DIR");
	AUTO_FREE char *variable = state_dir ? mem_format("PADDOCK_STATE_DIR=%s", state_dir) : NULL;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	int failure = posix_spawn_file_actions_adddup2(&actions, channel, MONITOR_CHANNEL);
	if (!failure)
		failure = posix_spawn(pid, program, &actions, &attributes,
		                      (char *[]){"paddock-monitor", host_argument(), NULL},
		                      (char *[]){variable, NULL});
	posix_spawn_file_actions_destroy(&actions);
	return -(errno = failure);
}

int client_start(struct client **client, struct error *err)
{
	AUTO_FREE char *program = install_find_program("paddock-monitor", err);
	if (!program)
		return error_result(err);
	int pair[2];
	TRY(message_pair(pair, err));
	AUTO_CLOSE int theirs = pair[1];
	AUTO_CLIENT struct client *made = mem_alloc(sizeof *made);
	made->monitor = (struct child){.pidfd = -1, .channel = pair[0]};
	if (spawn(program, theirs, &made->monitor.pid) < 0 ||
	    (made->monitor.pidfd = pidfd_open(made->monitor.pid, 0)) < 0)
		return error_system(err, "cannot run %s", program);
	*client = mem_take(&made);
	return 0;
}

/* Any process of a session may continue another, whatever their uids. */
static void wake(const struct client *client)
{
	if (client->monitor.pid)
		kill(client->monitor.pid, SIGCONT);
}

static int end_monitor(struct client *client)
{
	fd_close(&client->monitor.channel);
	wake(client);
	return child_reap(&client->monitor);
}

void client_stop(struct client **client)
{
	if (!*client)
		return;
	end_monitor(*client);
	child_close(&(*client)->monitor);
	mem_release(&(*client)->failure);
	mem_release(client);
}

pid_t client_pid(const struct client *client)
{
	return client->monitor.pid;
}

int client_pidfd(const struct client *client)
{
	return client->monitor.pidfd;
}

int client_explain_end(struct client *client, struct error *err)
{
	if (!client->failure)
		client->failure =
			child_describe_end("the monitor", (struct child_end){end_monitor(client)});
	return error_set(err, EPIPE, "%s", client->failure);
}

/* errno says why the channel has failed. */
static int give_up(struct client *client, struct error *err)
{
	if (errno != EPIPE && errno != ECONNRESET) {
		error_fill(err, 0, "cannot talk to the monitor");
		client->failure = mem_strdup(err->text);
		end_monitor(client);
	}
	return client_explain_end(client, err);
}

struct pack client_compose(enum monitor_request_type type, struct monitor_request request)
{
	struct pack pack = {0};
	uint32_t number = type;
	PACK(&pack, number);
	exchange_request(&pack, &request);
	return pack;
}

int client_call(struct client *client, struct pack *request, struct pack *reply, struct error *err)
{
	AUTO_PACK struct pack sent = *request;
	AUTO_PACK struct pack unread = {0};
	*request = (struct pack){0};
	reply = reply ? reply : &unread;
	if (client->failure)
		return client_explain_end(client, err);
	if (pack_send(client->monitor.channel, &sent) < 0)
		return give_up(client, err);
	while (fd_wait(client->monitor.channel, POLLIN, WAKE_AFTER_MS) == -ETIMEDOUT)
		wake(client);
	if (pack_receive(client->monitor.channel, MAX_REPLY_BYTES, reply) < 0)
		return errno == EMFILE ? error_system(err, "cannot take the monitor's reply")
		                       : give_up(client, err);
	struct error outcome = {0};
	return pack_outcome(reply, &outcome) < 0 ? error_set(err, outcome.code, "%s", outcome.text)
	                                         : 0;
}

int client_ask(struct client *client, enum monitor_request_type type,
               struct monitor_request request, struct pack *reply, struct error *err)
{
	struct pack pack = client_compose(type, request);
	return client_call(client, &pack, reply, err);
}

int client_ask_for_fd(struct client *client, enum monitor_request_type type,
                      struct monitor_request request, struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	int fd = -1;
	TRY(client_ask(client, type, request, &reply, err));
	pack_fd(&reply, &fd);
	return fd;
}

int client_reserve(struct client *client, struct reservation *reservation, struct list *cgroups,
                   char **borrowed, struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	struct pack request = client_compose(MONITOR_RESERVE, (struct monitor_request){0});
	exchange_reservation(&request, reservation);
	TRY(client_call(client, &request, &reply, err));
	pack_list(&reply, cgroups);
	pack_text(&reply, borrowed);
	return 0;
}

int client_make_cgroups(struct client *client, struct resource_limits limits, int *oom_events,
                        struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	struct pack request = client_compose(MONITOR_MAKE_CGROUPS, (struct monitor_request){0});
	PACK(&request, limits);
	TRY(client_call(client, &request, &reply, err));
	pack_fd(&reply, oom_events);
	return 0;
}

int client_seal(struct client *client, struct run_spec *spec, struct error *err)
{
	struct pack request = client_compose(MONITOR_SEAL, (struct monitor_request){0});
	exchange_run_spec(&request, spec);
	TRY(client_call(client, &request, NULL, err));
	client->is_sealed = true;
	return 0;
}

int client_write_caller_file(struct client *client, enum caller_file_role role, const char *text,
                             struct error *err)
{
	struct monitor_request request = {.subject = role, .text = (char *)text};
	return client_ask(client, MONITOR_WRITE_CALLER_FILE, request, NULL, err);
}

bool client_is_sealed(const struct client *client)
{
	return client && client->is_sealed;
}

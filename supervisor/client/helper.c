#include "supervisor/client/helper.h"

#include "base/fd.h"
#include "supervisor/caller/say.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int start(struct client *client, enum monitor_request_type type,
                 const struct monitor_request *request, struct child *child, struct error *err)
{
	AUTO_PACK struct pack reply = {0};
	TRY(client_ask(client, type, *request, &reply, err));
	exchange_child(&reply, child);
	return 0;
}

int helper_start(struct client *client, const struct helper_spec *spec, struct child *child,
                 struct error *err)
{
	AUTO_CLOSE int settings = json_to_fd(spec->settings);
	if (settings < 0)
		return error_system(err, "cannot pass its settings to a helper");
	struct monitor_request request = {
		.fds = {-1, -1, -1, [HELPER_CHANNEL] = -1, [HELPER_SETTINGS] = settings},
		.fd_count = HELPER_FIRST_OWN_FD + (uint32_t)spec->fd_count};
	if (spec->streams)
		memcpy(request.fds, spec->streams, HELPER_CHANNEL * sizeof(int));
	memcpy(request.fds + HELPER_FIRST_OWN_FD, spec->fds, spec->fd_count * sizeof(int));
	return start(client, spec->start, &request, child, err);
}

int helper_start_hook(struct client *client, enum hook hook, const char *input, struct child *child,
                      struct error *err)
{
	AUTO_CLOSE int file = fd_from_memory(input, strlen(input));
	if (file < 0)
		return error_system(err, "cannot start a command of the profile");
	struct monitor_request request = {
		.subject = hook, .fds = {file, STDERR_FILENO}, .fd_count = 2};
	return start(client, MONITOR_START_HOOK, &request, child, err);
}

void helper_signal(struct client *client, const struct child *child, int number)
{
	struct error ignored;
	struct monitor_request request = {.subject = (uint32_t)child->pid,
	                                  .value = (uint32_t)number};
	/* Without a monitor, a helper still exits when its channel ends. */
	if (child->pid && client_ask(client, MONITOR_SIGNAL_CHILD, request, NULL, &ignored) < 0)
		shutdown(child->channel, SHUT_WR);
}

void helper_tell(struct client *client, const struct child *child, const struct message *message,
                 int fd)
{
	int result = child->pid ? message_send(child->channel, message, fd) : 0;
	if (!result || result == -EPIPE || result == -ECONNRESET || result == -EAGAIN)
		return;
	say("cannot send a message to a part of Paddock: %s", strerror(-result));
	helper_signal(client, child, SIGKILL);
}

struct child_end helper_reap(struct client *client, struct child *child)
{
	struct error ignored;
	AUTO_PACK struct pack reply = {0};
	/* A monitor that is gone has taken its children with it. */
	struct child_end end = {.status = SIGKILL};
	struct monitor_request request = {.subject = (uint32_t)child->pid};
	if (child->pid && client_ask(client, MONITOR_REAP_CHILD, request, &reply, &ignored) == 0)
		exchange_child_end(&reply, &end);
	child->pid = 0;
	return end;
}

void helper_dismiss(struct client *client, struct child *child)
{
	helper_reap(client, child);
	child_close(child);
}

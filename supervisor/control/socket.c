#include "supervisor/control/socket.h"

#include "base/fd.h"
#include "supervisor/control/slot.h"
#include "supervisor/record/name.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A client sends its request as soon as it has connected. */
enum { REQUEST_TIMEOUT_MS = 200, REPLY_TIMEOUT_MS = 30000, BACKLOG = 64 };

static int open_socket(unsigned slot, struct sockaddr_un *address)
{
	AUTO_FREE char *path = lease_path(slot, SLOT_SOCKET_SUFFIX);
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	snprintf(address->sun_path, sizeof address->sun_path, "%s", path);
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int control_listen(unsigned slot, struct error *err)
{
	struct sockaddr_un address;
	AUTO_CLOSE int fd = open_socket(slot, &address);
	if (fd < 0 || (unlink(address.sun_path) < 0 && errno != ENOENT) ||
	    bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, BACKLOG) < 0)
		return error_system(err, "cannot listen on %s", address.sun_path);
	return fd_take(&fd);
}

int control_connect(unsigned slot, struct error *err)
{
	struct sockaddr_un address;
	AUTO_CLOSE int fd = open_socket(slot, &address);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
		return errno == ENOENT || errno == ECONNREFUSED
		               ? error_set(err, errno,
		                           "the run has just ended, or has not yet started")
		               : error_system(err, "cannot connect to %s", address.sun_path);
	return fd_take(&fd);
}

int control_accept(int listener, struct message *request, int *given)
{
	AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0 || fd_wait(fd, POLLIN, REQUEST_TIMEOUT_MS) < 0 ||
	    message_receive(fd, request, given, 0) <= 0)
		return -1;
	return fd_take(&fd);
}

int control_find(const char *id, struct error *err)
{
	AUTO_FREE char *state_dir = NULL;
	AUTO_FREE char *name = NULL;
	AUTO(slot_survey_free) struct slot_survey survey = {0};
	TRY(record_state_dir(false, &state_dir, err));
	TRY(name_resolve(state_dir, id, 0, &name, err));
	slot_survey(state_dir, &survey, err);
	JSON_EACH (notes, survey.live)
		if (strcmp(json_text(notes, "id", ""), name) == 0)
			return (int)json_count(notes, "slot");
	return error_set(err, ENOENT,
	                 "no run %.140s is under way; `paddock ps` lists those that are", id);
}

int control_ask(unsigned slot, const struct message *request, struct message *reply, int *fd,
                struct error *err)
{
	AUTO_CLOSE int connection = control_connect(slot, err);
	TRY(connection);
	if (message_send(connection, request, -1) < 0 ||
	    fd_wait(connection, POLLIN, REPLY_TIMEOUT_MS) < 0 ||
	    message_receive(connection, reply, fd, 0) <= 0)
		return error_set(err, EPIPE,
		                 "the run has ended, or its supervisor does not answer");
	return reply->type == MESSAGE_FAILED ? error_set(err, EIO, "%s", reply->text) : 0;
}

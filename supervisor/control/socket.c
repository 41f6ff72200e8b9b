#include "supervisor/control/socket.h"

#include "base/fd.h"
#include "supervisor/caller/caller.h"
#include "supervisor/control/slot.h"
#include "supervisor/record/name.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A client sends its request as soon as it has connected. */
enum { REQUEST_TIMEOUT_MS = 200, REPLY_TIMEOUT_MS = 30000, BACKLOG = 64 };
/* How long a supervisor that has hung up is given to exit, before it is asked again. */
enum { EXIT_TIMEOUT_MS = 100 };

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

static int connect_to(unsigned slot, struct error *err)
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

bool control_receive(int connection, struct message *request, int *given)
{
	return connection >= 0 && fcntl(connection, F_SETFL, O_NONBLOCK) == 0 &&
	       fd_wait(connection, POLLIN, REQUEST_TIMEOUT_MS) == 0 &&
	       message_receive(connection, request, given, 0) > 0;
}

struct control_target control_target_of(const cJSON *notes)
{
	return (struct control_target){.slot = (unsigned)json_count(notes, "slot"),
	                               .pid = (pid_t)json_count(notes, "pid")};
}

static bool is_visible(const cJSON *result, uid_t submitter)
{
	return result && (!submitter || json_count(result, RESULT_SUBMITTER) == submitter);
}

int control_find(const char *id, uid_t submitter, struct control_target *target, struct error *err)
{
	AUTO_FREE char *state_dir = NULL;
	AUTO_FREE char *name = NULL;
	AUTO(slot_survey_free) struct slot_survey survey = {0};
	TRY(record_state_dir(false, &state_dir, err));
	TRY(name_resolve(state_dir, id, submitter, &name, err));
	slot_survey(state_dir, &survey, err);
	JSON_EACH (notes, survey.live)
		if (strcmp(json_text(notes, "id", ""), name) == 0 &&
		    is_visible(json_get(notes, "run"), submitter)) {
			*target = control_target_of(notes);
			return 0;
		}
	AUTO_JSON cJSON *result = record_read_result(state_dir, name);
	if (is_visible(result, submitter))
		return error_set(err, ENOENT, "no run %.140s is under way; it has ended as %s: %s",
		                 id, json_text(result, "reason", ""),
		                 json_text(result, "detail", ""));
	return error_set(err, ENOENT,
	                 "no run %.140s is under way; `paddock %sps` lists those that are", id,
	                 submitter ? "own " : "");
}

int control_open(struct control_target target, struct error *err)
{
	AUTO_CLOSE int connection = connect_to(target.slot, err);
	struct ucred peer = {0};
	TRY(connection);
	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
		return error_system(err, "cannot tell which run listens");
	/* A supervisor in another PID namespace has no pid here. */
	return peer.pid && peer.pid != target.pid ? error_set(err, ENOENT, "the run has just ended")
	                                          : fd_take(&connection);
}

bool control_outlives_hangup(int supervisor)
{
	return supervisor >= 0 && fd_wait(supervisor, POLLIN, EXIT_TIMEOUT_MS) == -ETIMEDOUT;
}

int control_ask(struct control_target target, const struct message *request, int given,
                int *returned, struct error *err)
{
	AUTO_CLOSE int connection = control_open(target, err);
	struct message reply;
	TRY(connection);
	if (message_send(connection, request, given) < 0 ||
	    fd_wait(connection, POLLIN, REPLY_TIMEOUT_MS) < 0 ||
	    message_receive(connection, &reply, returned, 0) <= 0)
		return error_set(err, EPIPE,
		                 "the run has ended, or its supervisor does not answer");
	return reply.type == MESSAGE_FAILED
	               ? error_set(err, reply.number[0] == ESRCH ? ESRCH : EIO, "%s", reply.text)
	               : 0;
}

int control_ask_with(struct control_target target, const struct message *request, cJSON *json,
                     const char *name, int *returned, struct error *err)
{
	AUTO_FREE char *who = caller_describe(name);
	json_set_text(json, "by", who);
	AUTO_CLOSE int file = json_to_fd(json);
	if (file < 0)
		return error_system(err, "cannot pass the request on");
	return control_ask(target, request, file, returned, err);
}

/* paddock-connector lets one program use an open sandbox over a single pair of pipes, so that its
 * calls need no new `paddock` and no `sudo`. docs/protocol.md describes what they say.
 *
 * It has no root and enforces nothing. It turns each of the client's requests (requests.h) into one
 * to the sandbox's front, which knows what this caller may do. When the client's input ends, the
 * connector hangs up on the front, and a sandbox that is tied to it stops. */
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "connector/requests.h"
#include "protocol/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CRASHED \
	"{\"reason\":\"crashed\",\"ok\":false,\"exit_code\":null,\"detail\":\"Paddock itself was " \
	"killed\"}"

enum { PROTOCOL_VERSION = 1 };

static int complain(const char *text)
{
	AUTO_FREE char *safe = text_escape(text);
	dprintf(STDERR_FILENO, "paddock: %s\n", safe);
	return EXIT_REFUSED;
}

/* Returns 0 at the end of the input. */
static int read_client(const struct connector *connector, struct buffer *input, struct error *err)
{
	ssize_t size = read(STDIN_FILENO, buffer_reserve(input, WIRE_MAX_SIZE), WIRE_MAX_SIZE);
	if (size <= 0)
		return size < 0 && errno == EAGAIN;
	buffer_commit(input, (size_t)size);
	for (;;) {
		AUTO_WIRE_MESSAGE struct wire_message message = {0};
		int taken = wire_take(input, &message, err);
		if (taken <= 0)
			return taken < 0 ? taken : 1;
		TRY(calls_dispatch(connector, &message, requests_find, err));
	}
}

/* Returns when the front has something to say. Stores whether the client is gone by then. */
static int serve(const struct connector *connector, bool *has_hung_up)
{
	struct error err;
	AUTO_BUFFER struct buffer input = {0};
	struct pollfd sources[] = {{STDIN_FILENO, POLLIN}, {CONNECTOR_CHANNEL, POLLIN}};
	int result = 1;
	while (result > 0 && !sources[1].revents)
		if (poll(sources, COUNT_OF(sources), -1) < 0)
			result = error_system(&err, "cannot wait for the client");
		else if (sources[0].revents)
			result = read_client(connector, &input, &err);
	if ((*has_hung_up = result <= 0)) {
		shutdown(CONNECTOR_CHANNEL, SHUT_WR);
		calls_cancel_all();
	}
	if (result >= 0)
		return 0;
	error_prepend(&err, "the connection");
	return complain(err.text);
}

/* Returns the type, or 0 if the front has hung up. */
static int64_t hear(struct message *message, int *file)
{
	int got = message_receive(CONNECTOR_CHANNEL, message, file, 0);
	if (got == -ECONNRESET)
		got = message_receive(CONNECTOR_CHANNEL, message, file, 0);
	return got > 0 ? message->type : 0;
}

static void send_ready(const char *handle)
{
	AUTO_JSON cJSON *head = mem_check(cJSON_Parse(handle));
	json_set_text(head, "type", "ready");
	json_set_count(head, "version", PROTOCOL_VERSION);
	json_set(head, "run_id", cJSON_DetachItemFromObjectCaseSensitive(head, "id"));
	cJSON_DeleteItemFromObjectCaseSensitive(head, "state");
	wire_send(head, NULL, 0);
}

/* Either file may be -1. All connectors of a sandbox share the offset of the events. */
static int send_ended(int result, int events)
{
	AUTO_BUFFER struct buffer text = {0};
	AUTO_BUFFER struct buffer lines = {0};
	ssize_t size = 0;
	while (events >= 0 &&
	       (size = pread(events, buffer_reserve(&lines, MIB), MIB, (off_t)lines.length)) > 0)
		buffer_commit(&lines, (size_t)size);
	if (size < 0 || (result >= 0 && fd_read_all(result, SIZE_MAX, &text) < 0))
		return complain("cannot read the run's record");
	AUTO_JSON cJSON *head = wire_new_head("ended");
	AUTO_FREE char *line = text_trim(text.length ? text.data : CRASHED);
	cJSON_AddRawToObject(head, "result", line);
	wire_send(head, buffer_text(&lines), lines.length);
	return 0;
}

int main(int argc, char **argv)
{
	struct connector connector = {.who = argc > 1 ? argv[1] : "",
	                              .events = -1,
	                              .is_pooled = fcntl(CONNECTOR_CLAIMER, F_GETFD) >= 0};
	struct message message;
	AUTO_CLOSE int file = -1;
	bool has_hung_up = false;
	int status = 0;
	json_setup();
	signal(SIGPIPE, SIG_IGN);
	/* Ctrl-C at the client's terminal is the client's to act on. */
	signal(SIGINT, SIG_IGN);
	/* Other processes have this uid too. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
		return complain("the connector cannot keep other processes out");
	int64_t type = hear(&message, &file);
	if (type == MESSAGE_FAILED)
		return complain(message.text);
	if (type == CONNECTION_READY) {
		connector.events = fd_take(&file);
		send_ready(message.text);
		status = serve(&connector, &has_hung_up);
		type = hear(&message, &file);
	}
	calls_finish_all();
	/* The sandbox lives on. */
	if (!type && has_hung_up)
		return status;
	/* The front is this process's child, unless the sandbox was found by its id. */
	shutdown(CONNECTOR_CHANNEL, SHUT_WR);
	wait(NULL);
	return send_ended(file, connector.events) | status;
}

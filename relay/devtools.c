#include "relay/devtools.h"

#include "base/fd.h"
#include "base/text.h"
#include "gate/wire/http.h"
#include "protocol/relay.h"
#include "relay/supervisor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TIMEOUT_S = 10, MAX_ANSWER_SIZE = 1 << 20, MAX_PARSED_SIZE = 8 << 20 };

#define UPGRADE \
	"Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n" \
	"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"

static int limit_reads(int fd, long seconds)
{
	return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = seconds},
	                  sizeof(struct timeval));
}

static int dial(struct websocket *socket, struct error *err)
{
	socket->is_client = true;
	TRY(socket->fd = supervisor_dial(RELAY_BROWSER_PORT, "the browser", err));
	if (setsockopt(socket->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
	    limit_reads(socket->fd, TIMEOUT_S) < 0)
		return error_system(err, "cannot connect to the browser");
	return 0;
}

/* Reads `response` as far as `stage`. */
static int request(struct websocket *socket, const char *path, const char *headers,
                   enum http_stage stage, struct http_message *response, struct error *err)
{
	AUTO_FREE char *text =
		mem_format("GET %s HTTP/1.1\r\nHost: 127.0.0.1\r\n%s\r\n", path, headers);
	http_begin_response(response, "GET");
	TRY(dial(socket, err));
	if (fd_write_all(socket->fd, text, strlen(text)) < 0)
		return error_set(err, ECONNREFUSED, "the browser does not answer");
	for (bool is_stuck = true; response->stage < stage;) {
		ssize_t got =
			is_stuck ? read(socket->fd, buffer_reserve(&socket->input, 4096), 4096) : 0;
		/* A browser that is dying takes the connection, and then drops it. */
		if (is_stuck && got <= 0)
			return error_set(err, got < 0 && errno == EAGAIN ? ETIMEDOUT : ECONNREFUSED,
			                 "the browser does not answer");
		buffer_commit(&socket->input, (size_t)got);
		enum http_stage before = response->stage;
		if (!http_parse(response, &socket->input) ||
		    response->body.length > MAX_ANSWER_SIZE)
			return error_set(err, EPROTO, "the browser's answer is malformed");
		is_stuck = response->stage == before;
	}
	return 0;
}

int devtools_get(const char *path, cJSON **answer, struct error *err)
{
	AUTO(websocket_close) struct websocket socket = WEBSOCKET_NONE;
	AUTO(http_free) struct http_message response = {0};
	TRY(request(&socket, path, "", HTTP_COMPLETE, &response, err));
	if (json_parse(buffer_text(&response.body), answer, err) < 0)
		return error_context(err, "the browser's %s", path);
	return 0;
}

int devtools_connect(const cJSON *version, struct websocket *socket, struct error *err)
{
	AUTO(http_free) struct http_message response = {0};
	const char *path =
		strstr(json_text(version, "webSocketDebuggerUrl", ""), "/devtools/browser");
	TRY(request(socket, path ? path : "/", UPGRADE, HTTP_IN_BODY, &response, err));
	if (response.status != 101)
		return error_set(err, EPROTO, "the browser refuses a WebSocket, with status %u",
		                 response.status);
	return limit_reads(socket->fd, 0) < 0 ? error_system(err, "cannot connect to the browser")
	                                      : 0;
}

/* After a failure the next message could not be found, so the connection ends. */
static int note_failure(struct devtools *devtools, int result)
{
	if (result < 0 && result != -EPIPE && result != -ECONNRESET && devtools->socket.fd >= 0) {
		devtools->failure = -result;
		buffer_consume(&devtools->socket.input, devtools->socket.input.length);
		websocket_shut_down(&devtools->socket);
	}
	return result;
}

int devtools_send(struct devtools *devtools, const char *session, const char *method, cJSON *params)
{
	AUTO_JSON cJSON *command = cJSON_CreateObject();
	json_set_count(command, "id", (uint64_t)++devtools->last_id);
	json_set_text(command, "method", method);
	if (params)
		json_set(command, "params", params);
	if (session)
		json_set_text(command, "sessionId", session);
	return note_failure(devtools, websocket_write_json(&devtools->socket, command));
}

cJSON *devtools_parse(const struct buffer *message)
{
	cJSON *parsed = NULL;
	if (message->length <= MAX_PARSED_SIZE && strlen(buffer_text(message)) == message->length)
		json_parse(buffer_text(message), &parsed, &(struct error){0});
	return parsed;
}

cJSON *devtools_call(struct devtools *devtools, const char *session, const char *method,
                     cJSON *params)
{
	if (devtools_send(devtools, session, method, params) < 0)
		return NULL;
	AUTO_FREE char *start = mem_format("{\"id\":%ld,", devtools->last_id);
	while (websocket_has_input(&devtools->socket, TIMEOUT_S * 1000) &&
	       note_failure(devtools, websocket_read(&devtools->socket)) == 0) {
		AUTO_JSON cJSON *message = devtools_parse(&devtools->socket.message);
		/* A reply that cannot be parsed is still the reply. */
		if (text_starts_with(buffer_text(&devtools->socket.message), start))
			return cJSON_DetachItemFromObjectCaseSensitive(message, "result");
		if (devtools->on_event && json_get(message, "method"))
			devtools->on_event(devtools->owner, message);
	}
	return NULL;
}

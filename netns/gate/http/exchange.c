#include "netns/gate/http/exchange.h"

#include "netns/gate/dial.h"

#include <string.h>

/* How long a client may go on sending after an answer, and how long a site may stay silent for a
 * client that has closed its side and may be gone. */
enum { LINGER_MS = 2000, ABANDONED_MS = 5000 };

void exchange_free(struct exchange *exchange)
{
	http_free(&exchange->request);
	http_free(&exchange->response);
	mem_release(&exchange->path);
}

/* A close with unread input is a reset, which could overtake the answer. */
static void close_gently(struct connection *connection)
{
	struct stream *client = &connection->client;
	uint64_t deadline = task_deadline(connection->task, LINGER_MS);
	stream_close(&connection->site);
	shutdown(client->socket->fd, SHUT_WR);
	while (task_deadline(connection->task, 0) < deadline &&
	       stream_read(connection->task, client, deadline) > 0)
		buffer_consume(&client->input, client->input.length);
	stream_close(client);
}

static const char *status_text(unsigned status)
{
	return status == 400   ? "Bad Request"
	       : status == 403 ? "Forbidden"
	       : status == 502 ? "Bad Gateway"
	                       : "Refused";
}

bool exchange_answer(struct exchange *exchange, unsigned status, const char *format, ...)
{
	struct connection *connection = exchange->connection;
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = mem_vformat(format, args);
	va_end(args);
	AUTO_BUFFER struct buffer reply = {0};
	/* Many clients show only the headers of an answer to CONNECT. */
	buffer_format(
		&reply,
		"HTTP/1.1 %u %s\r\nContent-Type: text/plain\r\nX-Content-Type-Options: nosniff\r\n"
		"X-Paddock: %s\r\nContent-Length: %zu\r\nConnection: close\r\n\r\npaddock: %s\n",
		status, status_text(status), text, strlen("paddock: \n") + strlen(text), text);
	stream_send(connection->task, &connection->client, &reply,
	            task_deadline(connection->task, LINGER_MS));
	close_gently(connection);
	return false;
}

bool exchange_refuse(struct exchange *exchange, enum obstacle obstacle, unsigned scheme)
{
	const struct target *target = &exchange->connection->target;
	ledger_refuse(&exchange->connection->gate->ledger, target, obstacle, scheme);
	if (obstacle == OBSTACLE_MALFORMED)
		return exchange_answer(exchange, 400, "malformed request: %s",
		                       exchange->request.fault);
	AUTO_FREE char *remedy = obstacle_remedy(obstacle, target->host.text, target->port, scheme);
	bool blocked = obstacle_is_block(obstacle);
	return exchange_answer(exchange, blocked ? 403 : 502, "%s:%u is %s: %s%s",
	                       target->host.text, target->port, blocked ? "blocked" : "unreachable",
	                       remedy[0] == '-' ? "it needs " : "", remedy);
}

bool exchange_read_head(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct stream *client = &connection->client;
	struct http_message *request = &exchange->request;
	bool first = !request->method;
	exchange_free(exchange);
	http_begin_request(request);
	/* A kept-alive connection may be idle for as long as it likes. */
	uint64_t deadline =
		first ? task_deadline(connection->task, GATE_HANDSHAKE_MS) : TASK_FOREVER;
	if (!client->input.length && stream_read(connection->task, client, deadline) <= 0)
		return false;
	deadline = task_deadline(connection->task, GATE_HANDSHAKE_MS);
	while (http_parse(request, &client->input) && request->stage == HTTP_IN_HEAD)
		if (stream_read(connection->task, client, deadline) <= 0) {
			request->fault = "its head is incomplete";
			break;
		}
	return request->fault ? exchange_refuse(exchange, OBSTACLE_MALFORMED, 0) : true;
}

bool exchange_connect(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct stream *site = &connection->site;
	bool same = host_equal(&exchange->connected.host, &connection->target.host) &&
	            exchange->connected.port == connection->target.port;
	/* An idle site has nothing to say but that it has closed. */
	if (site->socket && same && !site->input.length && stream_try_read(site) == -EAGAIN)
		return true;
	stream_close(site);
	exchange->connected = connection->target;
	enum obstacle obstacle = dial_site(connection, &exchange->via_proxy);
	return obstacle ? exchange_refuse(exchange, obstacle, 0) : true;
}

static bool cut(struct exchange *exchange)
{
	stream_abort(&exchange->connection->client);
	stream_abort(&exchange->connection->site);
	return false;
}

/* Reads more of the request's body into `request.body`. */
static bool read_piece(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct stream *client = &connection->client;
	if (!client->input.length && stream_read(connection->task, client, TASK_FOREVER) <= 0)
		return cut(exchange);
	if (http_parse(&exchange->request, &client->input))
		return true;
	stream_abort(&connection->site);
	return exchange_refuse(exchange, OBSTACLE_MALFORMED, 0);
}

static void invite_body(struct exchange *exchange)
{
	static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
	struct connection *connection = exchange->connection;
	if (!http_header(&exchange->request, "expect"))
		return;
	http_remove_header(&exchange->request, "expect");
	stream_write(connection->task, &connection->client, go_on, strlen(go_on), TASK_FOREVER);
}

bool exchange_send_request(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct http_message *request = &exchange->request;
	const struct target *target = &connection->target;
	invite_body(exchange);
	AUTO_BUFFER struct buffer out = {0};
	if (exchange->via_proxy)
		buffer_format(&out, "%s http://%s:%u%s HTTP/1.1\r\n%s", request->method,
		              target->host.text, target->port, exchange->path,
		              connection->gate->proxy_authorization);
	else
		buffer_format(&out, "%s %s HTTP/1.1\r\n", request->method, exchange->path);
	http_write_headers(request, request->framing, false, &out);
	for (;;) {
		bool last = request->stage == HTTP_COMPLETE;
		http_write_piece(&request->body, request->framing, last, &out);
		buffer_consume(&request->body, request->body.length);
		/* A site that stops reading may still have answered. */
		if (stream_send(connection->task, &connection->site, &out, TASK_FOREVER) < 0 ||
		    last)
			return true;
		if (!read_piece(exchange))
			return false;
	}
}

static ssize_t read_site(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	ssize_t size;
	task_share(connection->task);
	while ((size = stream_try_read(&connection->site)) == -EAGAIN) {
		const struct task_interest interests[] = {
			{connection->site.socket, connection->site.awaited},
			{connection->client.socket, UV_DISCONNECT}};
		int ready = exchange->client_done
		                    ? task_wait(connection->task, interests, 1,
		                                task_deadline(connection->task, ABANDONED_MS))
		                    : task_wait(connection->task, interests, 2, TASK_FOREVER);
		if (ready == -ETIMEDOUT)
			return ready;
		exchange->client_done |= ready == 1;
	}
	return size;
}

/* Parses more of the response. False if the site has broken off or is not speaking HTTP. */
static bool advance_response(struct exchange *exchange)
{
	struct stream *site = &exchange->connection->site;
	ssize_t size = site->input.length ? 1 : read_site(exchange);
	if (size <= 0)
		return size == 0 && http_end_of_input(&exchange->response);
	return http_parse(&exchange->response, &site->input);
}

bool exchange_read_response(struct exchange *exchange)
{
	struct http_message *response = &exchange->response;
	do {
		http_begin_response(response, exchange->request.method);
		while (response->stage == HTTP_IN_HEAD)
			if (!advance_response(exchange))
				return response->fault
				               ? exchange_answer(
							 exchange, 502,
							 "the site's response is malformed: %s",
							 response->fault)
				               : cut(exchange);
	} while (response->status < 200 && response->status != 101);
	if (response->status == 101 && !(exchange->request.upgrades && response->upgrades))
		return exchange_answer(exchange, 502, "the site switched protocols unasked");
	if (exchange->via_proxy && response->status == 407)
		return exchange_refuse(exchange, OBSTACLE_UPSTREAM_PROXY, 0);
	return true;
}

static void write_response_head(struct exchange *exchange, struct buffer *out)
{
	const struct http_message *request = &exchange->request, *response = &exchange->response;
	exchange->framing = response->framing == HTTP_CHUNKED && !request->parser.http_minor
	                            ? HTTP_UNTIL_CLOSE
	                            : response->framing;
	exchange->closes = !request->keeps_alive || request->stage != HTTP_COMPLETE ||
	                   exchange->framing == HTTP_UNTIL_CLOSE;
	buffer_format(out, "HTTP/1.1 %u %s\r\n", response->status, buffer_text(&response->start));
	http_write_headers(response, exchange->framing, exchange->closes, out);
}

bool exchange_pass_response(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct http_message *response = &exchange->response;
	AUTO_BUFFER struct buffer out = {0};
	write_response_head(exchange, &out);
	for (;;) {
		bool last = response->stage == HTTP_COMPLETE;
		if (!response->bodiless)
			http_write_piece(&response->body, exchange->framing, last, &out);
		buffer_consume(&response->body, response->body.length);
		if ((last || !connection->site.input.length) &&
		    stream_send(connection->task, &connection->client, &out, TASK_FOREVER) < 0)
			return cut(exchange);
		if (last)
			break;
		if (!advance_response(exchange))
			return cut(exchange);
	}
	if (response->upgrades) {
		stream_join(connection->task, &connection->client, &connection->site);
		return false;
	}
	if (!response->keeps_alive)
		stream_close(&connection->site);
	if (exchange->closes)
		close_gently(connection);
	return !exchange->closes;
}

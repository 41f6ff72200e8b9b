#include "gate/http/exchange.h"

#include "base/units.h"
#include "gate/dial.h"

#include <string.h>

/* How long a client may go on sending after an answer. */
enum { LINGER_MS = 2000 };

enum { MAX_BODY_SIZE = 128 * MIB, MAX_BUFFERED = 256 * MIB };

void exchange_reset(struct exchange *exchange)
{
	http_free(&exchange->request);
	http_free(&exchange->response);
	mem_release(&exchange->path);
	buffer_free(&exchange->out);
	buffer_free(&exchange->to_site);
	exchange->edit_fields = NULL;
	exchange->is_for_api = false;
	exchange->uploading = false;
	exchange->responding = false;
	exchange->site_is_shut = false;
	exchange_claim(exchange, 0, &(struct error){0});
}

/* A close with unread input is a reset, which could overtake the answer. */
static void lingering_close(struct connection *connection)
{
	struct stream *client = &connection->client;
	uint64_t deadline = task_deadline(connection->task, LINGER_MS);
	stream_close(&connection->site);
	stream_shut_down(client);
	while (task_deadline(connection->task, 0) < deadline &&
	       stream_read(connection->task, client, deadline) > 0)
		buffer_consume(&client->input, client->input.length);
	stream_close(client);
}

void exchange_free(struct exchange *exchange)
{
	exchange_reset(exchange);
	if (exchange->lingers)
		lingering_close(exchange->connection);
}

/* X-Should-Retry tells an SDK to retry only after 503, which means that memory was short. */
bool exchange_answer_with(struct exchange *exchange, unsigned status, const char *headers,
                          const char *body)
{
	struct connection *connection = exchange->connection;
	if (exchange->responding)
		return exchange_cut(exchange);
	AUTO_BUFFER struct buffer reply = {0};
	buffer_format(
		&reply,
		"HTTP/1.1 %u %s\r\n%s\r\nX-Content-Type-Options: nosniff\r\nX-Should-Retry: %s\r\n"
		"Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
		status, http_status_text(status), headers, status == 503 ? "true" : "false",
		strlen(body), body);
	stream_send(connection->task, &connection->client, &reply,
	            task_deadline(connection->task, LINGER_MS));
	exchange->lingers = true;
	return false;
}

bool exchange_answer(struct exchange *exchange, unsigned status, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *text = mem_vformat(format, args);
	va_end(args);
	/* Many clients show only the headers of an answer to CONNECT. */
	AUTO_FREE char *headers = mem_format("Content-Type: text/plain\r\nX-Paddock: %s", text);
	AUTO_FREE char *body = mem_format("paddock: %s\n", text);
	return exchange_answer_with(exchange, status, headers, body);
}

bool exchange_answer_json(struct exchange *exchange, unsigned status, const cJSON *body)
{
	AUTO_FREE char *text = json_format(body, false);
	return exchange_answer_with(exchange, status, "Content-Type: application/json", text);
}

bool exchange_refuse(struct exchange *exchange, enum denial_reason denial, unsigned scheme)
{
	const struct target *target = &exchange->connection->target;
	ledger_refuse(&exchange->connection->gate->ledger, target, denial, scheme);
	AUTO_FREE char *remedy = denial_remedy(denial, target->host.text, target->port, scheme);
	bool blocked = denial_is_block(denial);
	return exchange_answer(exchange, blocked ? 403 : 502, "%s:%u is %s: %s%s",
	                       target->host.text, target->port, blocked ? "blocked" : "unreachable",
	                       remedy[0] == '-' ? "it needs " : "", remedy);
}

char *exchange_record(struct exchange *exchange, enum denial_reason denial, const char *detail)
{
	struct connection *connection = exchange->connection;
	AUTO_FREE char *clean = ledger_clean(&connection->gate->ledger, detail);
	ledger_refuse_with(&connection->gate->ledger, &connection->target, denial, clean);
	return denial_explain(denial, clean);
}

static unsigned status_for(enum denial_reason denial)
{
	switch (denial) {
	case DENIAL_MALFORMED:
	case DENIAL_UNSUPPORTED:
		return 400;
	case DENIAL_LIMIT:
		return 413;
	case DENIAL_HTTP2:
		return 505;
	default:
		return denial_is_block(denial) ? 403 : 502;
	}
}

bool exchange_refuse_with(struct exchange *exchange, enum denial_reason denial, const char *format,
                          ...)
{
	const struct target *target = &exchange->connection->target;
	va_list args;
	va_start(args, format);
	AUTO_FREE char *detail = mem_vformat(format, args);
	va_end(args);
	AUTO_FREE char *cause = exchange_record(exchange, denial, detail);
	if (!*target->host.text)
		return exchange_answer(exchange, status_for(denial), "%s", cause);
	return exchange_answer(exchange, status_for(denial), "%s:%u is %s: %s", target->host.text,
	                       target->port, denial_is_block(denial) ? "blocked" : "unreachable",
	                       cause);
}

bool exchange_site_failed(struct exchange *exchange)
{
	if (exchange->response.fault)
		return exchange_refuse_with(exchange, DENIAL_RESPONSE, "%s",
		                            exchange->response.fault);
	if (exchange->connection->site.wanted_certificate)
		return exchange_refuse_with(exchange, DENIAL_UNSUPPORTED,
		                            "a client certificate, which the site asked for");
	return exchange_cut(exchange);
}

bool exchange_connect(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	struct stream *site = &connection->site;
	bool same = hostname_equal(&exchange->connected.host, &connection->target.host) &&
	            exchange->connected.port == connection->target.port;
	/* An idle connection that has data or EOF to read is closing, and is not reused. */
	if (site->socket && same && !site->input.length && stream_try_read(site) == -EAGAIN)
		return true;
	stream_close(site);
	exchange->connected = connection->target;
	bool tls = connection->client.tls;
	exchange->via_proxy = false;
	enum denial_reason denial = dial_site(connection, tls ? NULL : &exchange->via_proxy);
	ledger_note_scheme(&connection->gate->ledger, &connection->target,
	                   tls ? SCHEME_TLS : SCHEME_HTTP);
	if (!denial && tls)
		denial = tls_connect(connection->task, &connection->gate->tls,
		                     connection->target.host.text, site,
		                     task_deadline(connection->task, GATE_HANDSHAKE_MS));
	if (site->wanted_certificate && denial == DENIAL_UNCONNECTED)
		return exchange_site_failed(exchange);
	if (denial != DENIAL_CERTIFICATE)
		return !denial || exchange_refuse(exchange, denial, 0);
	/* A page from the gate would arrive under a good certificate, as if the site had sent it.
	 */
	ledger_refuse(&connection->gate->ledger, &connection->target, denial, 0);
	return exchange_cut(exchange);
}

bool exchange_cut(struct exchange *exchange)
{
	if (!exchange->lingers)
		stream_abort(&exchange->connection->client);
	stream_abort(&exchange->connection->site);
	return false;
}

int exchange_claim(struct exchange *exchange, size_t size, struct error *err)
{
	size_t *buffered = &exchange->connection->gate->buffered;
	if (size > MAX_BODY_SIZE)
		return error_set(err, EFBIG, "the body is larger than the limit of 128 MB");
	if (*buffered - exchange->claimed + size > MAX_BUFFERED)
		return error_set(
			err, ENOMEM,
			"the bodies that are held at once have reached their limit of 256 MB");
	*buffered = *buffered - exchange->claimed + size;
	exchange->claimed = size;
	return 0;
}

bool exchange_idle(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	return task_wait_for(connection->task, connection->client.socket, UV_DISCONNECT,
	                     TASK_FOREVER) == -EINTR;
}

/* A safety check stays open even if its client has gone: the run must not go on undecided. */
bool exchange_ask(struct exchange *exchange, enum question_kind kind, const char *summary)
{
	struct gate *gate = exchange->connection->gate;
	struct question question = {.task = exchange->connection->task};
	if (kind == QUESTION_REQUEST)
		question.content_type = http_header(&exchange->request, "content-type");
	questions_put(&gate->questions, &question, &gate->ledger.redactor, kind, summary);
	while (!question.answered) {
		if (kind == QUESTION_SAFETY_CHECK)
			task_wait(question.task, NULL, 0, TASK_FOREVER);
		else if (!exchange_idle(exchange))
			break;
	}
	questions_end(&gate->questions, &question);
	return question.approved;
}

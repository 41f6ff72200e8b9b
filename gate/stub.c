#include "gate/stub.h"

#include "base/reader.h"
#include "gate/unlisted.h"
#include "gate/wire/dns.h"
#include "netns/layout.h"

#include <string.h>

enum { MAX_QUERY_SIZE = 1500 };

/* A client's look-up asks for several record types, but counts as one denial. */
static void note_refusal(struct gate *gate, const struct dns_query *query,
                         enum denial_reason denial)
{
	struct target target = {query->name};
	bool companion = query->type == DNS_TYPE_AAAA || query->type == DNS_TYPE_HTTPS;
	/* Chromium sends this query for each allowed site that is not on port 443. */
	if (query->type == DNS_TYPE_HTTPS && query->name.text[0] == '_' &&
	    strstr(query->name.text, "._https."))
		return;
	if (!companion || !ledger_has(&gate->ledger, &target, denial))
		ledger_refuse(&gate->ledger, &target, denial, 0);
}

static enum dns_code decide(struct gate *gate, const struct dns_query *query, uint32_t *address)
{
	bool is_proxy = strcmp(query->name.text, LAYOUT_PROXY_NAME) == 0;
	struct verdict verdict = ruleset_judge(&gate->rules, &query->name, 0);
	if (!verdict.schemes && !is_proxy && !unlisted_is_open(gate, &query->name, verdict)) {
		note_refusal(gate, query, verdict.denied ? DENIAL_RULE : DENIAL_HOST);
		return DNS_NO_SUCH_NAME;
	}
	if (query->type != DNS_TYPE_A)
		return DNS_OK;
	*address = is_proxy ? LAYOUT_GATE : names_assign(&gate->names, &query->name);
	if (*address)
		return DNS_OK;
	ledger_hit_limit(&gate->ledger, GATE_LIMIT_NAMES);
	note_refusal(gate, query, DENIAL_LIMIT);
	return DNS_FAILED;
}

static size_t answer(struct gate *gate, const void *data, size_t size, uint8_t *out)
{
	struct dns_query query;
	uint32_t address = 0;
	enum dns_code code = dns_read_query(data, size, &query);
	if (code == DNS_OK)
		code = decide(gate, &query, &address);
	else
		ledger_refuse(&gate->ledger, &(struct target){.port = LAYOUT_DNS_PORT},
		              DENIAL_MALFORMED, 0);
	return dns_write_answer(&query, code, address, out);
}

bool stub_answer_datagram(struct gate *gate, int socket)
{
	uint8_t query[MAX_QUERY_SIZE], reply[DNS_MAX_ANSWER_SIZE];
	struct sockaddr_in from;
	socklen_t from_size = sizeof from;
	ssize_t size =
		recvfrom(socket, query, sizeof query, 0, (struct sockaddr *)&from, &from_size);
	if (size < 0)
		return false;
	size_t reply_size = answer(gate, query, (size_t)size, reply);
	if (reply_size)
		sendto(socket, reply, reply_size, 0, (struct sockaddr *)&from, from_size);
	return true;
}

void stub_serve_stream(struct connection *connection)
{
	struct stream *client = &connection->client;
	uint64_t deadline = task_deadline(connection->task, GATE_HANDSHAKE_MS);
	for (;;) {
		struct reader input = reader_of(client->input.data, client->input.length);
		struct reader query = reader_take_counted(&input, 2);
		if (query.failed) {
			if (stream_read(connection->task, client, deadline) <= 0)
				return;
			continue;
		}
		uint8_t reply[2 + DNS_MAX_ANSWER_SIZE];
		size_t size = answer(connection->gate, query.at, query.left, reply + 2);
		reply[0] = (uint8_t)(size >> 8);
		reply[1] = (uint8_t)size;
		buffer_consume(&client->input, 2 + query.left);
		if (!size || stream_write(connection->task, client, reply, 2 + size, deadline) < 0)
			return;
		deadline = task_deadline(connection->task, GATE_HANDSHAKE_MS);
	}
}

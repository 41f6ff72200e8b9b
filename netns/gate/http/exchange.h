/* The steps of passing one request to a site and its response back. A step that returns false has
 * dealt with the client, and the connection is over. */
#pragma once

#include "netns/gate/gate.h"
#include "netns/gate/wire/http.h"

struct exchange {
	struct connection *connection;
	struct http_message request;
	struct http_message response;
	/* The request's path and query, starting with a slash. */
	char *path;
	/* Where `connection->site` leads, and whether through the upstream proxy. */
	struct target connected;
	bool via_proxy;
	/* How the response is framed for the client, and whether it is the last. */
	int64_t framing;
	bool closes;
	/* The client has closed its sending side. */
	bool client_done;
};

void exchange_free(struct exchange *exchange);

/* Reads the next request's head. False at the end of the connection too. */
bool exchange_read_head(struct exchange *exchange);

/* Answers in the gate's own words, and ends the connection. Returns false. */
PRINTF_LIKE(3, 4)
bool exchange_answer(struct exchange *exchange, unsigned status, const char *format, ...);

/* Records an obstacle and answers with it. Returns false. */
bool exchange_refuse(struct exchange *exchange, enum obstacle obstacle, unsigned scheme);

/* Dials the target, unless the last request's connection leads there and is still open. */
bool exchange_connect(struct exchange *exchange);

/* Sends the head, what has been read of the body, and the rest as it comes. */
bool exchange_send_request(struct exchange *exchange);

/* Reads the head of the final response. */
bool exchange_read_response(struct exchange *exchange);

/* Passes the response on as it comes. False if the connection cannot take another request. */
bool exchange_pass_response(struct exchange *exchange);

/* One call, shared by apis.c, which admits it, and reply.c, which reads its reply. */
#pragma once

#include "gate/api/request.h"
#include "gate/http/exchange.h"

struct call {
	struct call *next;
	struct exchange *exchange;
	struct request_context context;
	struct reservation reservation;
	struct usage usage;
	/* The fields of the call's event in the run's record. */
	cJSON *event;
	bool streams, waiting, admitted, sent;
	/* The gate asked for a chunk of usage that the client does not expect. */
	bool hides_usage;
};

/* Forwards the reply without API keys, reads its usage, and has safety checks approved. */
bool reply_pass(struct call *call);

/* Answers in the shape of an API's own errors. Returns false. */
bool call_refuse(struct call *call, unsigned status, const char *code, const char *why);

/* Sets a field of the call's event to the start of `text`, without secrets. */
void call_note(struct call *call, const char *field, const char *text);

/* One request of the client's, from its first message to the "done" or "error" that ends it. Each
 * has a thread, so a slow one holds up no other.
 *
 * Each side acknowledges the other's "data" and "entry", and has at most CALL_WINDOW of its own
 * unacknowledged. So neither has to keep more than that of a payload that prints without end. */
#pragma once

#include "base/message.h"
#include "connector/wire.h"

enum { CALL_WINDOW = 16 };

struct call;

/* What all calls share. */
struct connector {
	/* Says who the caller is, for the run's events. */
	const char *who;
	int events;
	/* It has CONNECTOR_CLAIMER. */
	bool is_pooled;
};

/* Serves `request`, and adds its results to `done`. */
typedef int call_server(struct call *call, const cJSON *request, cJSON *done, struct error *err);

/* For the main thread. `find` gives the server for a type of request, or NULL. This takes over the
 * message, and starts a call with it or hands it to the call of its id. */
int calls_dispatch(const struct connector *connector, struct wire_message *message,
                   call_server *(*find)(const char *type), struct error *err);
/* The client is gone. */
void calls_cancel_all(void);
/* The sandbox is gone: lets each call send what it has, and waits for it. */
void calls_finish_all(void);

const struct connector *call_connector(const struct call *call);
/* Readable when the client has sent something for this call. */
int call_wakeup(const struct call *call);
/* Takes the client's next message. Returns 1, or 0 if there is none and `waits` is not set. */
int call_take(struct call *call, bool waits, struct wire_message *message, struct error *err);
void call_acknowledge(struct call *call);
/* Takes over `head`. With `bytes`, it first waits for room in the window. */
int call_send(struct call *call, cJSON *head, const void *bytes, size_t size, struct error *err);
int call_send_notice(struct call *call, const char *text, struct error *err);
/* From here on, the client's "idle" and "busy" go to the adopted socket. */
void call_start_idle_reports(struct call *call);
/* Takes over `socket`. A cancellation shuts it down, and the call's end closes it. */
int call_adopt(struct call *call, int socket);

#include "connector/call.h"

#include "base/fd.h"
#include "base/message.h"
#include "base/thread.h"
#include "protocol/control.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum { MAX_CALLS = 128, INBOX_SIZE = 4 * CALL_WINDOW };

struct call {
	const struct connector *connector;
	call_server *serve;
	cJSON *request;
	struct call **entry;
	int wakeup;
	/* The lock guards the rest. */
	int socket;
	struct wire_message inbox[INBOX_SIZE];
	size_t waiting;
	unsigned unacknowledged;
	bool is_cancelled, is_idle, sends_idle_reports;
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed, handed;
	struct call *open[MAX_CALLS];
	/* The calls that have not replied yet. */
	size_t count;
	bool has_ended;
	/* One thread stays when its call is over, and waits on `handed` until `next` is set. */
	bool has_idle_thread;
	struct call *next;
} calls = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

static const char *kind_of(int code)
{
	switch (code) {
	case ESRCH:
		return "ended";
	case ECANCELED:
		return "cancelled";
	case ENOENT:
		return "not_found";
	case EPERM:
		return "not_allowed";
	default:
		return "failed";
	}
}

static void send_for(const cJSON *request, cJSON *taken, const void *bytes, size_t size)
{
	AUTO_JSON cJSON *head = taken;
	json_set(head, "id", cJSON_Duplicate(json_get(request, "id"), false));
	wire_send(head, bytes, size);
}

static void send_error(const cJSON *request, const struct error *err)
{
	cJSON *head = wire_new_head("error");
	json_set_text(head, "kind", kind_of(err->code));
	json_set_text(head, "message", err->text);
	send_for(request, head, NULL, 0);
}

static void free_call(struct call *call)
{
	while (call->waiting)
		wire_message_free(&call->inbox[--call->waiting]);
	json_release(&call->request);
	fd_close(&call->socket);
	fd_close(&call->wakeup);
	free(call);
}

/* From here on the id is free. Returns whether the client has cancelled the call. */
static bool withdraw(struct call *call)
{
	HOLD(&calls.lock);
	*call->entry = NULL;
	return call->is_cancelled;
}

static void perform(struct call *call)
{
	struct error err;
	AUTO_JSON cJSON *done = wire_new_head("done");
	int result = call->serve(call, call->request, done, &err);
	if (withdraw(call) && result < 0)
		error_fill(&err, ECANCELED, "the call was cancelled");
	if (result < 0)
		send_error(call->request, &err);
	else
		send_for(call->request, mem_take(&done), NULL, 0);
	free_call(call);
}

/* Returns NULL if another thread waits already. */
static struct call *await_next(void)
{
	HOLD(&calls.lock);
	calls.count--;
	pthread_cond_broadcast(&calls.changed);
	if (calls.has_idle_thread)
		return NULL;
	calls.has_idle_thread = true;
	while (!calls.next)
		pthread_cond_wait(&calls.handed, &calls.lock);
	calls.has_idle_thread = false;
	return mem_take(&calls.next);
}

static void *work(void *first)
{
	for (struct call *call = first; call; call = await_next())
		perform(call);
	return NULL;
}

static int give_to_thread(struct call *call, struct error *err)
{
	if (!calls.has_idle_thread || calls.next)
		return thread_start(NULL, work, call, err);
	calls.next = call;
	pthread_cond_signal(&calls.handed);
	return 0;
}

static struct call **find_entry(const cJSON *head)
{
	HOLD(&calls.lock);
	struct call **vacant = NULL;
	for (struct call **entry = calls.open; entry < calls.open + MAX_CALLS; entry++)
		if (!*entry)
			vacant = entry;
		else if (json_number((*entry)->request, "id") == json_number(head, "id"))
			return entry;
	return vacant;
}

/* Takes over `*request` if it succeeds. Only the main thread fills an entry. */
static int start(const struct connector *connector, struct call **entry, call_server *serve,
                 cJSON **request, struct error *err)
{
	HOLD(&calls.lock);
	if (!entry)
		return error_set(err, EBUSY, "%d calls are under way already", MAX_CALLS);
	if (*entry)
		return error_invalid(err, "a call with that id is under way");
	struct call *call = mem_alloc(sizeof *call);
	*call = (struct call){.connector = connector,
	                      .serve = serve,
	                      .request = *request,
	                      .entry = entry,
	                      .wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	                      .socket = -1};
	int result = call->wakeup < 0 ? error_system(err, "cannot start the call")
	                              : give_to_thread(call, err);
	if (result < 0) {
		call->request = NULL;
		free_call(call);
		return result;
	}
	*request = NULL;
	*entry = call;
	calls.count++;
	return 0;
}

static void wake(struct call *call, bool cancels)
{
	call->is_cancelled |= cancels;
	if (cancels)
		shutdown(call->socket, SHUT_RDWR);
	eventfd_write(call->wakeup, 1);
	pthread_cond_broadcast(&calls.changed);
}

/* The main thread sends an idle report itself, so that it is out before a "close" that follows. */
static void send_idle_report(const struct call *call)
{
	if (call->sends_idle_reports)
		message_post(call->socket, CONTROL_IDLE, call->is_idle, "");
}

/* A message for a call that has just ended is dropped. */
static int hand_over(struct call **entry, struct wire_message *message, struct error *err)
{
	HOLD(&calls.lock);
	struct call *call = entry ? *entry : NULL;
	bool cancels = wire_is(message, "cancel");
	if (!call)
		return 0;
	if (wire_is(message, "ack")) {
		call->unacknowledged -= call->unacknowledged > 0;
	} else if (wire_is(message, "idle") || wire_is(message, "busy")) {
		call->is_idle = wire_is(message, "idle");
		send_idle_report(call);
	} else if (!cancels) {
		if (call->waiting == INBOX_SIZE)
			return error_invalid(
				err, "more than %d messages of one call wait for their \"ack\"",
				CALL_WINDOW);
		call->inbox[call->waiting++] = *message;
		*message = (struct wire_message){0};
	}
	wake(call, cancels);
	return 0;
}

int calls_dispatch(const struct connector *connector, struct wire_message *message,
                   call_server *(*find)(const char *type), struct error *err)
{
	static const char *const within_calls[] = {"data", "entry", "end",   "idle",
	                                           "busy", "ack",   "cancel"};
	struct call **entry = find_entry(message->head);
	for (size_t i = 0; i < COUNT_OF(within_calls); i++)
		if (wire_is(message, within_calls[i]))
			return hand_over(entry, message, err);
	const char *type = json_text(message->head, "type", "");
	call_server *serve = find(type);
	if ((serve ? start(connector, entry, serve, &message->head, err)
	           : error_invalid(err, "there is no request \"%.80s\"", type)) < 0)
		send_error(message->head, err);
	return 0;
}

static void wake_all(bool cancels)
{
	for (size_t i = 0; i < MAX_CALLS; i++)
		if (calls.open[i])
			wake(calls.open[i], cancels);
}

void calls_cancel_all(void)
{
	HOLD(&calls.lock);
	wake_all(true);
}

void calls_finish_all(void)
{
	HOLD(&calls.lock);
	calls.has_ended = true;
	wake_all(false);
	while (calls.count)
		pthread_cond_wait(&calls.changed, &calls.lock);
}

const struct connector *call_connector(const struct call *call)
{
	return call->connector;
}

int call_wakeup(const struct call *call)
{
	return call->wakeup;
}

int call_take(struct call *call, bool waits, struct wire_message *message, struct error *err)
{
	HOLD(&calls.lock);
	while (waits && !call->waiting && !call->is_cancelled && !calls.has_ended)
		pthread_cond_wait(&calls.changed, &calls.lock);
	if (!call->waiting) {
		eventfd_read(call->wakeup, &(eventfd_t){0});
		return waits ? error_set(err, ESRCH, "the run has ended") : 0;
	}
	*message = call->inbox[0];
	memmove(call->inbox, call->inbox + 1, --call->waiting * sizeof *message);
	return 1;
}

void call_acknowledge(struct call *call)
{
	send_for(call->request, wire_new_head("ack"), NULL, 0);
}

/* Once the sandbox is gone, all that is left to send lies in a few buffers. */
static bool await_room(struct call *call)
{
	HOLD(&calls.lock);
	while (call->unacknowledged >= CALL_WINDOW && !call->is_cancelled && !calls.has_ended)
		pthread_cond_wait(&calls.changed, &calls.lock);
	call->unacknowledged++;
	return !call->is_cancelled;
}

int call_send(struct call *call, cJSON *head, const void *bytes, size_t size, struct error *err)
{
	if (bytes && !await_room(call)) {
		json_release(&head);
		return error_set(err, ECANCELED, "the call was cancelled");
	}
	send_for(call->request, head, bytes, size);
	return 0;
}

int call_send_notice(struct call *call, const char *text, struct error *err)
{
	cJSON *head = wire_new_head("notice");
	json_set_text(head, "message", text);
	return call_send(call, head, NULL, 0, err);
}

void call_start_idle_reports(struct call *call)
{
	HOLD(&calls.lock);
	call->sends_idle_reports = true;
	if (call->is_idle)
		send_idle_report(call);
}

int call_adopt(struct call *call, int socket)
{
	HOLD(&calls.lock);
	fd_close(&call->socket);
	call->socket = socket;
	if (call->is_cancelled)
		shutdown(socket, SHUT_RDWR);
	return socket;
}

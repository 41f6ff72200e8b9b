#include "supervisor/control/connections.h"

#include "base/fd.h"
#include "base/message.h"
#include "protocol/connection.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_CONNECTIONS = 16 };

struct connection {
	struct connections *all;
	/* -1 in a free entry. */
	int channel;
	struct bounds bounds;
	bool is_tied;
};

struct connections {
	const struct run_context *context;
	connections_server *serve;
	void *owner;
	int events;
	/* NULL until the sandbox is ready. */
	cJSON *handle;
	/* The first is the opener's. */
	struct connection items[MAX_CONNECTIONS];
};

struct connections *connections_new(const struct run_context *context, int tied)
{
	struct connections *connections = mem_alloc(sizeof *connections);
	*connections = (struct connections){.context = context, .events = -1};
	for (size_t i = 1; i < MAX_CONNECTIONS; i++)
		connections->items[i].channel = -1;
	connections->items[0] =
		(struct connection){.all = connections,
	                            .channel = tied,
	                            .is_tied = true,
	                            .bounds = {.is_submitter = context->options->submitter,
	                                       .is_for_model = context->options->is_for_model}};
	return connections;
}

/* A tied channel stays open, so that its connector can wait for the end. */
static void on_hangup(struct connection *connection)
{
	const struct run_context *context = connection->all->context;
	loop_forget(context->loop, connection->channel);
	if (connection->is_tied)
		sink_stop(context->sink, REASON_STOPPED, "stopped because its caller has ended");
	else
		fd_close(&connection->channel);
}

static void on_message(void *owner, int channel)
{
	struct connection *connection = owner;
	struct message message;
	AUTO_CLOSE int request = -1;
	int got = message_receive(channel, &message, &request, MSG_DONTWAIT);
	if (got > 0 && message.type == CONNECTION_DETACH)
		connection->is_tied = false;
	else if (got > 0 && message.type == CONNECTION_REQUEST && request >= 0)
		connection->all->serve(connection->all->owner, fd_take(&request),
		                       connection->bounds);
	else if (got != -EAGAIN)
		on_hangup(connection);
}

int connections_watch(struct connections *connections, connections_server *serve, void *owner,
                      struct error *err)
{
	struct connection *opener = connections->items;
	connections->serve = serve;
	connections->owner = owner;
	return opener->channel < 0 ? 0
	                           : loop_watch(connections->context->loop, opener->channel,
	                                        on_message, opener, err);
}

int connections_open_events(struct connections *connections, int events, struct error *err)
{
	AUTO_FREE char *path = mem_format("/proc/self/fd/%d", events);
	if (connections->context->options->is_open &&
	    (connections->events = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return error_system(err, "cannot open " EVENTS_FILE);
	return 0;
}

static void greet(struct connection *connection)
{
	const struct connections *all = connection->all;
	struct message ready = {CONNECTION_READY};
	json_set_flag(all->handle, "may_approve",
	              !connection->bounds.is_submitter ||
	                      all->context->settings->approval.submitter);
	AUTO_FREE char *text = json_format(all->handle, false);
	snprintf(ready.text, sizeof ready.text, "%s", text);
	/* The connector would wait for ever. */
	if (message_send(connection->channel, &ready, all->events) < 0)
		on_hangup(connection);
}

void connections_set_handle(struct connections *connections, const cJSON *handle)
{
	json_release(&connections->handle);
	connections->handle = cJSON_Duplicate(handle, true);
}

void connections_announce(struct connections *connections, const cJSON *handle)
{
	connections_set_handle(connections, handle);
	if (connections->items->channel >= 0)
		greet(connections->items);
}

int connections_add(struct connections *connections, int *channel, struct bounds bounds,
                    struct error *err)
{
	const struct run_context *context = connections->context;
	if (!context->options->is_open)
		return error_invalid(err, "run %s has a command of its own, and is no open sandbox",
		                     context->id);
	if (!connections->handle)
		return error_set(err, EAGAIN, "the run is still starting");
	for (struct connection *entry = connections->items;
	     entry < connections->items + MAX_CONNECTIONS; entry++) {
		if (entry->channel >= 0)
			continue;
		TRY(loop_watch(context->loop, *channel, on_message, entry, err));
		*entry = (struct connection){
			.all = connections, .channel = fd_take(channel), .bounds = bounds};
		greet(entry);
		return 0;
	}
	return error_set(err, EBUSY, "%d programs are connected to it already", MAX_CONNECTIONS);
}

void connections_untie(struct connections *connections)
{
	connections->items->is_tied = false;
}

void connections_end(struct connections **ended, const cJSON *result)
{
	struct connections *connections = *ended;
	for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
		if (connections->items[i].channel < 0)
			continue;
		AUTO_CLOSE int file = json_to_fd(result);
		message_send(connections->items[i].channel, &(struct message){CONNECTION_ENDED},
		             file);
		fd_close(&connections->items[i].channel);
	}
	fd_close(&connections->events);
	json_release(&connections->handle);
	mem_release(ended);
}

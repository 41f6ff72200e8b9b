/* The front's end of the channel to paddock-monitor. protocol/monitor.h lists the requests.
 *
 * If the channel ever fails, the monitor is made to exit, which ends every process of the run. Each
 * later call then fails too. */
#pragma once

#include "base/json.h"
#include "base/message.h"
#include "sandbox/resources.h"
#include "supervisor/common/exchange.h"

struct client;

#define AUTO_CLIENT AUTO(client_stop)

/* Starts a monitor, and does not wait for it to load. */
int client_start(struct client **client, struct error *err);

/* Closes the channel, and waits for the monitor to exit. */
void client_stop(struct client **client);

pid_t client_pid(const struct client *client);

/* Readable once the monitor has ended. */
int client_pidfd(const struct client *client);

/* Fills `err` with how the monitor has ended. */
int client_explain_end(struct client *client, struct error *err);

/* A request, to which the caller may add what follows it. */
struct pack client_compose(enum monitor_request_type type, struct monitor_request request);

/* Sends `request` and frees it. `reply` gets what follows the outcome, and may be NULL. */
int client_call(struct client *client, struct pack *request, struct pack *reply, struct error *err);

/* Composes a request that nothing follows, and calls with it. */
int client_ask(struct client *client, enum monitor_request_type type,
               struct monitor_request request, struct pack *reply, struct error *err);

/* For a request whose reply is one descriptor, which this returns. */
int client_ask_for_fd(struct client *client, enum monitor_request_type type,
                      struct monitor_request request, struct error *err);

/* Stores the cgroups that the monitor will make, and the one that it will borrow or NULL. */
int client_reserve(struct client *client, struct reservation *reservation, struct list *cgroups,
                   char **borrowed, struct error *err);

/* Stores a descriptor that becomes readable shortly before an OOM kill, or -1 if none is needed. */
int client_make_cgroups(struct client *client, struct resource_limits limits, int *oom_events,
                        struct error *err);

int client_seal(struct client *client, struct run_spec *spec, struct error *err);

/* Writes a file that was named at the seal. Only after the release. */
int client_write_caller_file(struct client *client, enum caller_file_role role, const char *text,
                             struct error *err);

/* False for NULL. */
bool client_is_sealed(const struct client *client);

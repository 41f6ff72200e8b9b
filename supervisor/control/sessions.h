/* All of a run's sessions (session.h), and the requests of `paddock exec` that start them. */
#pragma once

#include "supervisor/control/session.h"

struct sessions;

struct sessions *sessions_new(const struct run_context *context, struct lifecycle *lifecycle,
                              const struct console *console);
/* `request` is the first CONTROL_EXEC, and `command` the file that came with it. Takes over
 * `*client` if it succeeds. */
int sessions_start(struct sessions *sessions, int *client, const struct message *request,
                   int command, struct error *err);
/* `service` must outlast the sessions. */
int sessions_start_service(struct sessions *sessions, const struct list *words,
                           struct service *service, struct error *err);
/* A client's report that its command is idle has its own socket, so a request can overtake it. */
void sessions_take_idle_reports(struct sessions *sessions);
/* Each session's recorder in turn, the waiting one, and then NULL. `*at` starts at 0. */
struct recorder *sessions_next_recorder(const struct sessions *sessions, size_t *at);
/* Whether a caller has ever asked for a command. */
bool sessions_has_served(const struct sessions *sessions);
/* How many of the caller's commands have not ended. */
unsigned sessions_count_running(const struct sessions *sessions);
/* Ends each command that an OOM kill has hit. Returns whether there was one. */
bool sessions_look_for_oom(struct sessions *sessions);
/* Once the sandbox is gone: lets the recorders write what they have, and ends them. */
void sessions_end_all(struct sessions *sessions);

/* Gets ready for the next command (spare.h), unless one is running. */
void sessions_prepare(struct sessions *sessions);

/* Only after sessions_end_all, if any has started. */
void sessions_free(struct sessions **sessions);

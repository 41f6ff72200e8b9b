/* The front's side of `paddock exec`; protocol/control.h has the messages. A session is one such
 * command, with its client and a recorder of its own. It lasts until that recorder has exited. */
#pragma once

#include "supervisor/run/context.h"
#include "supervisor/run/lifecycle.h"

struct sessions;

/* The caller frees it with free(), after sessions_end_all if any has started. */
struct sessions *sessions_new(const struct run_context *context, struct lifecycle *lifecycle);

/* `request` is the first CONTROL_EXEC, and `command` the file that came with it. Takes over
 * `*client` if it succeeds. */
int sessions_start(struct sessions *sessions, int *client, const struct message *request,
                   int command, struct error *err);

/* Once the sandbox is gone: lets the recorders write what they have, and ends them. */
void sessions_end_all(struct sessions *sessions);

/* The supervisor's side of `paddock exec`. Each command has a recorder of its own.
 *
 * The client sends MESSAGE_EXEC with a file that has the command, each word ending in a NUL. Then
 * it sends one MESSAGE_EXEC with each of its standard streams, and it may go on with
 * MESSAGE_RESIZE. It gets MESSAGE_NOTICE, MESSAGE_EXEC_FAILED or MESSAGE_FAILED with a text, and
 * MESSAGE_EXITED (the wait status, whether processes remain). If it goes away, the command is
 * killed. */
#pragma once

#include "base/message.h"
#include "supervisor/run/state.h"

/* The flags of MESSAGE_EXEC. Its text is the value of --redact, or empty. */
enum { SESSION_TERMINAL, SESSION_RAW, SESSION_IS_DATA };

/* Takes over `*client` if it succeeds. */
int sessions_start(struct run *run, int *client, const struct message *request, int command,
                   struct error *err);

/* Once the sandbox is gone: lets the recorders write what they have, and ends them. */
void sessions_close(struct run *run);

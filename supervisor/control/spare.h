/* Does the work for a sandbox's next command before that is asked for.
 *
 * The recorder of a command that has ended is kept for the next one. And while no command runs in
 * an open sandbox, a spare process waits inside, which has joined it and is confined like any
 * command. All that is left for it to do is execve. It is never needed: if it has died, or does not
 * suit a command, that gets a new process. */
#pragma once

#include "supervisor/run/lifecycle.h"
#include "supervisor/run/recorder.h"

struct spare;

struct spare *spare_new(const struct run_context *context, struct lifecycle *lifecycle);
/* Ends what waits. It can be used again afterwards. */
void spare_discard(struct spare *spare);

/* Starts what is missing. A failure only means that the next command starts without it. */
void spare_prepare(struct spare *spare);

/* Takes over a recorder that has said it is done. */
void spare_keep_recorder(struct spare *spare, struct recorder **recorder);
/* Returns the waiting recorder, or a new one. */
struct recorder *spare_take_recorder(struct spare *spare, const struct recorder_hooks *hooks,
                                     void *owner);
/* The waiting recorder, or NULL. */
struct recorder *spare_recorder(const struct spare *spare);

/* Opens the streams and starts the command, in the spare process if that suits it. Gives the
 * command its number. */
int spare_exec(struct spare *spare, struct sandbox_command *command, struct streams *streams,
               bool terminal, struct child *joiner, struct error *err);

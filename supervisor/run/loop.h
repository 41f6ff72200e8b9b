/* Supervision: from the moment that the sandbox is built until no child is left. */
#pragma once

#include "base/message.h"
#include "supervisor/run/state.h"

/* So that a flood of messages leaves room for the kill switch. */
enum { LOOP_MESSAGES_PER_TURN = 64 };

/* From here on, the kill switch works whenever the run waits. */
int loop_open(struct run *run, struct error *err);

int loop_watch_recorder(struct run *run, struct error *err);

/* Lets the payload start, and returns when the run is over. */
int loop_supervise(struct run *run, struct error *err);

/* Ends the run. The payload gets `signal` and its grace; with SIGKILL it gets neither. The first
 * cause is the one that is reported. */
PRINTF_LIKE(5, 6)
void loop_stop(struct run *run, int signal, enum reason reason, int exit_code, const char *format,
               ...);

/* Settles why the run will end, unless that is settled, and lets it go on for now. */
void loop_decide(struct run *run, enum reason reason, int exit_code, const char *detail);

/* Ends the run at once as an error. */
void loop_fail(struct run *run, const char *detail);
void loop_fail_by_death(struct run *run, const char *name, int status);

/* Takes the next waiting message of a child, and handles a failure itself. */
bool loop_next_message(struct run *run, const struct child *child, struct message *message,
                       int *fd);

/* Does whatever was waiting for a child to end. */
void loop_advance(struct run *run);

/* Adds an event, and takes over `fields`. A run that cannot be recorded ends. */
void loop_record(struct run *run, const char *type, cJSON *fields);

/* Before or after supervision: waits for `fd` to be readable, unless the run is stopped first. */
int loop_await(struct run *run, int fd, uint64_t deadline_ms, struct error *err);

/* Handles whatever is waiting. */
void loop_catch_up(struct run *run);

void loop_take_from_recorder(struct run *run, const struct message *message);

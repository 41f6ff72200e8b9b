/* A command of the profile that runs on the host: as the user that the profile names, or else the
 * one who called sudo. It has a process group of its own, and dies with the supervisor. */
#pragma once

#include "base/json.h"
#include "sandbox/container/start.h"

/* `settings` has "command", and may have "user". */
int host_command_check(const cJSON *settings, struct error *err);

/* `input` is its standard input. The child's `channel` is its standard output. */
int host_command_start(const cJSON *settings, const char *input, struct child *child,
                       struct error *err);

/* Ends its whole group, closes its descriptors, and returns its wait status. */
int host_command_finish(struct child *child);

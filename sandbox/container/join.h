/* Runs a second command in a sandbox that is up, with the payload's own confinement. */
#pragma once

#include "sandbox/container/start.h"

/* `child` is a root process that waits for the command and sends MESSAGE_EXITED. Closing its
 * channel kills the command. That channel also has the messages of the command's process. */
int join_start(const struct child *init, const struct payload *payload, struct child *child,
               struct error *err);

/* Runs a second command in a container that is up, with the payload's own confinement. */
#pragma once

#include "base/child.h"
#include "sandbox/container/payload.h"

/* `child` enters the namespaces of the process `init_pidfd`, starts the command, and becomes
 * `init_id`. It then waits for the command and sends INIT_EXITED. Closing its channel kills the
 * command. That channel also has the messages of the command's process. */
int join_start(int init_pidfd, uid_t init_id, struct payload *payload, struct child *child,
               struct error *err);

/* The backend that makes a sandbox from the host's namespaces.
 *
 * `create` opens the mounts (sources.h). `start` clones PID 1, still root, into new mount, PID,
 * IPC, UTS and network namespaces (start.h). PID 1 builds the root (enter.h) and clones the
 * payload's process into a new user namespace and the run's cgroup. Then it gives up root and
 * becomes paddock-init, which leaves none of the monitor's memory in it. Meanwhile the monitor sets
 * up the network, and the payload's process confines itself and waits (payload.h). It runs the
 * command once the front has sent INIT_GO and init has passed that on.
 *
 * The other namespaces belong to the host's user namespace, so no capability that the payload
 * gains in a nested one reaches them. When PID 1 ends, the kernel kills everything inside. */
#pragma once

#include "sandbox/sandbox.h"

extern const struct sandbox_backend container_backend;

/* Asks the user's systemd manager for a scope: a cgroup of the run's own, which systemd removes
 * when its last process is gone. The request goes through systemd's busctl. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

bool scope_has_bus(void);

/* Returns once this process and its monitor are in the new scope. */
int scope_enter(pid_t monitor, struct error *err);

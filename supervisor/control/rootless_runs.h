/* Finds rootless runs by their processes, for the emergency stop. Root cannot trust a user's files,
 * and a user's own runs may have several state directories. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* How many there are that this process could end: every user's for root, and else the user's own.
 */
int rootless_runs_count(struct error *err);

/* Signals a front that has the leased `uid`. A rootless one is in a user namespace of its own,
 * where another rootless Paddock has no capability, so that one sends the signal under the same
 * uid. */
void rootless_runs_signal(int pidfd, uid_t uid, int number);

/* Ends them, and returns how many it has ended. */
int rootless_runs_kill(struct error *err);

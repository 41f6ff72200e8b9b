/* The payload's network namespace. No link in it reaches the host. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Sets up the namespace of the process `pidfd`. A browser reports that it is offline unless there
 * is a link besides the loopback, so `looks_online` adds one that leads nowhere. */
int netns_isolate(int pidfd, bool looks_online, struct error *err);

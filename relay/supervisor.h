/* What the relay, or the camera, asks of the supervisor, from any thread. protocol/relay.h lists
 * the requests. */
#pragma once

#include "base/error.h"
#include "base/mem.h"

#include <stdint.h>

/* `fd` gets what the reply carries, and may be NULL. */
int supervisor_ask(int type, int64_t number, const char *text, int *fd, struct error *err);
/* Returns a blocking socket that is connected to `port` on the sandbox's loopback. `server` names
 * what listens there, for the error. */
int supervisor_dial(uint16_t port, const char *server, struct error *err);
/* Adds a phrase to the run's closing line, unless there have been several. */
PRINTF_LIKE(1, 2) void supervisor_remark(const char *format, ...);

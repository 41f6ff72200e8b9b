/* Reads the front's requests, and holds each against the table of what is allowed. */
#pragma once

#include "supervisor/monitor/monitor.h"

/* Fills `call` from a pack that has been received, and counts it. Returns its handler, or NULL if
 * the request is malformed or not allowed now. Either way, the caller frees the call. */
monitor_handler *requests_read(struct monitor *monitor, struct pack *pack, struct call *call);

void requests_free(struct call *call);

/* A command's standard streams: pipes, a socket or a pty, and never the caller's descriptors. */
#pragma once

#include "sandbox/sandbox.h"

/* Stores the command's three descriptors in `inner` and the other ends in `outer`, even after a
 * failure. `terminals` is the container's devpts, and `owner` the payload's uid. */
int streams_make(enum stream_kind kind, int terminals, uid_t owner, int inner[3], int outer[3],
                 struct error *err);

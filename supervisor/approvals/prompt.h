/* A question on the controlling terminal. While it is open the recorder is suspended, so that
 * nothing of the payload's is drawn and nothing that is typed reaches it. */
#pragma once

#include "supervisor/run/state.h"

/* False if there is no terminal, or the run is in its background. */
bool prompt_open(struct run *run, const char *text);

/* Once `run->prompt.fd` is readable: 1 for yes, 0 for anything else, -EAGAIN for nothing yet. */
int prompt_read(const struct run *run);

/* Does nothing if none is open. */
void prompt_close(struct run *run, const char *outcome);

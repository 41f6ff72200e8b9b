/* What other Paddock commands may ask of a run, on its control socket. */
#pragma once

#include "supervisor/run/state.h"

/* Accepts and serves one. */
void requests_take(struct run *run);

/* Freezes or thaws the payload. Does nothing if it is so already. */
int requests_pause(struct run *run, bool paused, struct error *err);

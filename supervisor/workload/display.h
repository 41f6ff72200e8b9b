/* A screen for the payload: Xvfb, inside the sandbox, which starts before the command. */
#pragma once

#include "supervisor/plan/plan.h"

/* Where the console has x11vnc listen, on the sandbox's loopback. */
#define DISPLAY_VNC_PORT 5900

int display_add(struct plan *plan, struct error *err);

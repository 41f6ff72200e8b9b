#pragma once

#include "sandbox/container/start.h"

/* Confines this process and runs the command. It has a new user namespace; one byte on `release`
 * says that its maps are written, and a second that the command may start. */
_Noreturn void payload_run(const struct payload *payload, int channel, int release);

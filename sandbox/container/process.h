#pragma once

#include "base/error.h"

/* Replaces what this process has inherited from Paddock's caller with fixed values: umask, resource
 * limits, scheduling, personality and ignored signals. Leaves every signal blocked. Needs root. */
int process_reset(struct error *err);

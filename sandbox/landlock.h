#pragma once

#include "base/error.h"

/* Allows writing only where the sandbox's mounts already do, as a second layer. Does nothing on a
 * kernel without Landlock. */
int landlock_confine(struct error *err);

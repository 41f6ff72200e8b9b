/* Paddock's own messages, on standard error. */
#pragma once

#include "base/error.h"

/* Prints "paddock: " and one line, with control characters escaped. Gives up after two seconds if
 * nobody reads. */
PRINTF_LIKE(1, 2) void say(const char *format, ...);

/* Prints the error and returns EXIT_REFUSED. */
int say_error(const struct error *err);

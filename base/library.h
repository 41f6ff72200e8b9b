#pragma once

#include "base/error.h"

/* A function of a shared library that few runs need, and that the others should not wait to load.
 * Never call this after entering a sandbox's root. */
int library_function(const char *library, const char *name, void *function, struct error *err);

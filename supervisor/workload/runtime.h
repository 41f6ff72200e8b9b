/* A virtualenv, conda or nvm prefix. Its scripts name their interpreter by absolute path, so the
 * prefix, the interpreter's own prefix and each link between them keep their paths inside. */
#pragma once

#include "supervisor/plan/mounts.h"

int runtime_add(struct mounts *mounts, const char *prefix, struct error *err);

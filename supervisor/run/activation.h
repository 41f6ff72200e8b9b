/* Conda packages such as openjdk, gdal and the compilers set their variables in scripts that `conda
 * activate` runs. Those run once, in a sandbox of their own, before the payload starts. */
#pragma once

#include "supervisor/run/state.h"

/* Fills `run->activated`, and sets those variables for the payload. */
int activation_run(struct run *run, struct error *err);

/* Sets them in `plan`, but for those that `profile` sets itself. */
void activation_apply(const struct run *run, const cJSON *profile, struct plan *plan);

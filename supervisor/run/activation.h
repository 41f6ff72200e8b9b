/* Conda packages such as openjdk, gdal and the compilers set their variables in scripts that `conda
 * activate` runs. Those run once, in a sandbox of their own, before the payload starts. */
#pragma once

#include "supervisor/run/context.h"

/* Stores NAME=VALUE for each variable that the scripts of the run's plan set. */
int activation_run(const struct run_context *context, struct list *activated, struct error *err);

/* Sets those variables in `plan`, but for the ones that `settings` has itself. */
void activation_apply(const struct list *activated, const struct profile_settings *settings,
                      struct plan *plan);

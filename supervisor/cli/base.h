/* Base profiles, within which `job` and `mcp --base` serve a caller who is trusted less than root.
 */
#pragma once

#include "supervisor/run/options.h"

/* Stores the user who called sudo, and returns that; or NULL if root is the caller. From here on,
 * that user's home and uid play no part in the run. */
const struct owner *base_take_submitter(struct owner *caller);

/* Loads the base that is named by `profile_name` as the options' profile and base. */
int base_load(struct run_options *options, struct error *err);

/* Gives a run that has files to publish, and no folder for them, its submitter's. Stores that.
 * Does the same for the files of "debug". */
int base_choose_spool(struct run_options *options, char **spool, struct error *err);

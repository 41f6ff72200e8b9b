/* The secrets that only the gate needs: API keys, and the password of an upstream proxy.
 *
 * A short-lived child reads each one and writes it to the vault, a file in memory that the gate
 * gets when it starts. So the front's memory never holds them, and nor does that of any
 * process which it starts later. */
#pragma once

#include "supervisor/run/context.h"

/* Stores the vault in `file`, if the profile has such secrets, and runs its key commands, which
 * it leaves in `spec` for renewal.h. It also erases every secret from the front's environment,
 * which the profile's commands inherit. Needs the plan and the loop, so that the run can be stopped
 * while a command takes its time.
 *
 * Returns 1 if the payload is given a key anyway. That key is then among `secrets`. */
int vault_fill(const struct run_context *context, const struct secrets *secrets,
               struct run_spec *spec, int *file, struct error *err);

/* Only erases the secrets from the environment, for a front that leaves the rest to its claimer. */
void vault_erase_variables(const struct profile_settings *settings);

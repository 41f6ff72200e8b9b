/* Chromium's headless shell reads no policies, and takes certificate authorities from ~/.pki/nssdb
 * alone. */
#pragma once

#include "supervisor/run/context.h"

/* If the run has such a browser, has certutil make that database, in a sandbox, and copies it to
 * the payload's `places`. Needs root. */
int nssdb_provide(const struct run_context *context, const char *certificates,
                  const int places[SCRATCH_PLACES], struct error *err);

#pragma once

#include "supervisor/run/state.h"

/* Chromium's headless shell reads no policies, and takes authorities from ~/.pki/nssdb alone. If
 * the run has such a browser, this has certutil make that database, in a sandbox. */
int nssdb_provide(struct run *run, const char *certificates, struct error *err);

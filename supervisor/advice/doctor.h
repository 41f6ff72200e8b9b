/* Tries each thing that a run needs on this host. */
#pragma once

#include "base/json.h"

/* A list of {"check", "status", "detail"}. A status is "ok", "warning" or "failed", and the detail
 * of the last two has the remedy. The trial runs leave no record. With `emulates`, KVM is
 * not used. */
int doctor_examine(bool emulates, cJSON **findings, struct error *err);

/* The list that `paddock doctor` prints. Each finding has a "check", a "status" and a "detail". */
#pragma once

#include "base/json.h"

#define FINDING_OK "ok"
#define FINDING_WARNING "warning"
#define FINDING_FAILED "failed"

void findings_add(cJSON *findings, const char *check, const char *status, const char *detail);

/* `err` is NULL if the check passed, and `praise` is then the detail. Returns whether it passed. */
bool findings_conclude(cJSON *findings, const char *check, const struct error *err,
                       const char *praise);

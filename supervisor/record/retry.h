/* Whether an id may run again. */
#pragma once

#include "base/digest.h"
#include "supervisor/record/record.h"

/* What makes two runs the same job. It leaves out what may differ between machines and retries. */
struct digest retry_job_hash(const cJSON *profile);

/* Returns 1, and the earlier success in `result`, if the job is done. Refuses another job with the
 * same id. `record` is locked and not begun; `out` may be NULL. */
int retry_check(const struct record *record, const char *out, cJSON *result, struct error *err);

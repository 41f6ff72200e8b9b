/* A receipt is what stays of a pruned record if one of its attempts sent an approved request: just
 * enough for a retry to see that it could buy twice. Receipts are in STATE/receipts, and are never
 * pruned. */
#pragma once

#include "base/json.h"

#define RECEIPTS_DIR "receipts"

/* Keeps a receipt for these attempts of one record, unless none sent such a request. */
int receipt_keep(const char *state_dir, const cJSON *attempts, struct error *err);

/* The pruned attempts, oldest first, that had the id and the submitter of `result`. */
int receipt_read(const char *state_dir, const cJSON *result, cJSON **attempts, struct error *err);

/* Keeps the records from filling the disk. Runs that are under way are never touched. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* PADDOCK_STATE_LIMIT, in bytes. */
int prune_read_limit(uint64_t *limit, struct error *err);

/* Removes the records that ended more than `age_ms` ago, and then the oldest until the rest fit
 * `limit`. Returns how many. */
int prune_records(const char *state_dir, uint64_t age_ms, uint64_t limit, struct error *err);

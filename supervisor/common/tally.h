/* Counts how much the records have grown, so that most runs need not look at any but their own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* About how much of the disk a record takes, with all its attempts. */
uint64_t tally_record_size(int dir, const char *name);

/* Adds the last attempt of a finished record. Returns true, to one caller, each time a tenth of
 * `limit` has been added: it is then time to prune. */
bool tally_add(const char *state_dir, const char *record_path, uint64_t limit);

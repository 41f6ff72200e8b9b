/* Hashes the payload's files, and copies them to files that the supervisor creates. */
#pragma once

#include "helpers/collector/survey.h"
#include "protocol/collector.h"

/* Stores the item's hash. Unless `path` is NULL, also copies it there; a copy for publication is
 * synced. */
int copy_item(const struct survey *survey, struct item *item, enum destination destination,
              const char *path, struct error *err);

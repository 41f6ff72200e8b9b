/* Lists runs for the console. Each function returns a file with two texts for each run, and a NUL
 * after each text. They are copied from the records, and the console's server parses them. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* For each live run: what it wrote when it began, and its open questions or nothing. With a
 * `submitter`, only that user's jobs count. */
int listing_live(uid_t submitter, struct error *err);

/* For the newest runs that have ended since `since`, in seconds since 1970: the result, and
 * nothing.
 */
int listing_recent(uid_t submitter, int64_t since, struct error *err);

/* A cheap fingerprint of a file or folder that the caller mounts. */
#pragma once

#include "base/digest.h"

/* Covers the names, sizes and first 64 KB of the first 256 entries, nearest to the top first. It
 * skips what differs between two copies of one project: hidden names, caches and installed
 * packages. What cannot be read counts by its name alone. */
struct digest sample_digest(const char *path);

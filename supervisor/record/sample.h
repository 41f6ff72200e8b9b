/* A cheap fingerprint of a file or folder that the caller mounts. */
#pragma once

#include "base/digest.h"

/* Covers the names and sizes of the first 256 entries, nearest to the top first, and their
 * contents: whole up to 64 MB in all, and past that the first and last 64 KB of each. It skips what
 * differs between two copies of one project: hidden names, caches and installed packages. What
 * cannot be read counts by its name alone. */
struct digest sample_digest(const char *path);

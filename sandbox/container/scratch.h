/* The places that the payload can write to. Each is a tmpfs of its own, which counts as the run's
 * memory and vanishes when the sandbox is gone and the last descriptor for it is closed. */
#pragma once

#include "sandbox/root.h"

#include <stdint.h>

enum scratch_place {
	SCRATCH_DOWNLOADS,
	SCRATCH_HOME,
	SCRATCH_TMP,
	SCRATCH_SHM,
	SCRATCH_DEBUG,
	SCRATCH_PLACES
};

const char *scratch_path(enum scratch_place place);

/* Adds one place of `size` bytes. Returns a descriptor for its top directory. */
int scratch_add(struct root *root, enum scratch_place place, uint64_t size, struct error *err);

/* Whether the place has run out of bytes or of inodes. */
bool scratch_is_full(int directory);

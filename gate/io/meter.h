/* Counts a connection's bytes against the transfer limit, which the whole run shares. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum direction { TOWARDS_SITE, TOWARDS_PAYLOAD };

struct allowance {
	uint64_t left;
	/* Some connection has wanted more after the last byte was used. */
	bool exceeded;
};

struct meter {
	struct allowance *allowance;
	/* Indexed by direction. */
	uint64_t *bytes;
};

/* How many of `wanted` bytes may pass. */
static inline size_t meter_permit(const struct meter *meter, size_t wanted)
{
	if (!meter->allowance || meter->allowance->left >= wanted)
		return wanted;
	meter->allowance->exceeded |= !meter->allowance->left;
	return meter->allowance->left;
}

static inline void meter_count(const struct meter *meter, enum direction direction, size_t size)
{
	if (!meter->allowance)
		return;
	meter->allowance->left -= size < meter->allowance->left ? size : meter->allowance->left;
	meter->bytes[direction] += size;
}

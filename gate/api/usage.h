/* The model APIs' metered endpoints, how each reports its token usage, and what that costs. */
#pragma once

#include "base/json.h"

enum endpoint { ENDPOINT_UNMETERED, ENDPOINT_RESPONSES, ENDPOINT_CHAT, ENDPOINT_MESSAGES };

struct usage {
	/* Input tokens: at full price, read from the prompt cache, and written to it. */
	uint64_t input, cached, cache_written;
	uint64_t output;
	/* The figures are final. */
	bool known;
	/* A stream has come to its proper end. */
	bool ended;
};

/* Updates `usage` from a whole reply, or from one event of a stream. */
void usage_take(struct usage *usage, enum endpoint endpoint, const cJSON *reply, bool streamed);

uint64_t usage_input(const struct usage *usage);

/* `price` is one entry of the profile's prices, or NULL. */
double usage_usd(const struct usage *usage, const cJSON *price);

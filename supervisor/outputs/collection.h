/* The front's side of one paddock-collector, from its start to its exit. It runs the checks that
 * the collector asks for, has the monitor create each file, and puts the entries into the result.
 */
#pragma once

#include "supervisor/run/context.h"

struct collection_spec {
	/* The top directory of each scratch place, or -1. */
	const int *places;
	/* As in protocol/collector.h. The spans may be NULL. */
	cJSON *full_spans;
	bool succeeded, publishes, debugs;
};

/* What the collector has said, beyond the entries. */
struct collected {
	struct buffer summary;
	/* NULL if none has come; empty if the outputs pass. */
	char *verdict;
};

#define AUTO_COLLECTED AUTO(collected_free)

int collection_run(const struct run_context *context, const struct collection_spec *spec,
                   struct collected *collected, struct error *err);

/* Returns a new file in one of the caller's folders. */
int collection_create_file(const struct run_context *context, enum destination destination,
                           const char *path, struct error *err);

void collected_free(struct collected *collected);

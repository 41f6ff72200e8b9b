/* Checks the JSON body of a call to a model. Features that the gate cannot meter or that reach the
 * network, such as hosted tools and files at a URL, need a grant in the profile. */
#pragma once

#include "base/table.h"
#include "gate/api/budget.h"
#include "gate/wire/outline.h"

struct request_context {
	/* The profile's entry in "apis". */
	const cJSON *entry;
	enum endpoint endpoint;
	const struct budget *budget;
	/* From the id of a metered response or item to its uint64_t tokens. */
	const struct table *stored;
	/* The ids of the safety checks that a person has approved. */
	const struct table *approved_checks;
};

/* Refuses the request, or says what it needs reserved. `size` is the whole body's. */
int request_check(const struct request_context *context, const struct outline *request, size_t size,
                  struct reservation *reservation, struct error *err);

/* The members that the gate sets in an admitted request. */
cJSON *request_changes(const struct request_context *context, const cJSON *request,
                       const struct reservation *reservation);

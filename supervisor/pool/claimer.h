/* The claimer does for a pooled sandbox, when that is taken, what the front does for any other run
 * before it gives up root (run/claim.h).
 *
 * It is a copy of the front from just before the seal, and stays root while the sandbox waits. It
 * hears nothing of the payload or a helper. The taker's request comes from the connector, and the
 * front can only say when to act. The claimer then sends the front what it has claimed, and the
 * monitor a new run_spec, and its work is done. */
#pragma once

#include "supervisor/control/slot.h"
#include "supervisor/run/claim.h"

enum claimer_order {
	/* Read the taker's request, and make a run of the sandbox. With a number that is not 0, a
	 * take that is refused is followed by what CLAIMER_RECORD does. */
	CLAIMER_TAKE = 2,
	/* The sandbox has ended untaken. Only begin a record for it. */
	CLAIMER_RECORD,
};

struct claimer_spec {
	struct claim *claim;
	struct slot *slot;
	const int *places;
	int from_connector;
	/* The standard error of the key commands, or -1 if there are no APIs. */
	int errors;
};

/* Needs root. Puts the monitor's end of its channel in the claim's spec. */
int claimer_start(const struct claimer_spec *spec, struct child *claimer, struct error *err);

/* Receives the answer to an order, and brings `claim` and the monitor up to date, even if the
 * answer is a refusal. Stores the profile that the claim's settings then point into. An ending that
 * the claimer has come to goes to the sink. */
int claimer_receive(const struct child *claimer, struct claim *claim, cJSON **profile,
                    struct error *err);

void claimer_end(struct child *claimer);

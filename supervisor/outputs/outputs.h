/* The supervisor's side of collection: it serves the collector, and publishes. */
#pragma once

#include "supervisor/run/state.h"

#define OUTPUTS_NONE \
	((struct outputs){.downloads = -1, .deliveries = {DELIVERY_NONE, DELIVERY_NONE}})

/* Checks the folders that the caller named, and lists their staging places in the result. */
int outputs_prepare(struct run *run, struct error *err);

/* Once the sandbox is gone. A failure or rejection becomes the run's ending. */
void outputs_collect(struct run *run);

void outputs_close(struct outputs *outputs);

/* Tells the host what the payload has used, and which limits it has hit. */
#pragma once

#include "protocol/guest.h"
#include "sandbox/sandbox.h"
#include "vm/mux/mux.h"

/* The signal that says that a place has been written to. */
#define USAGE_SIGNAL SIGIO

struct usage {
	/* The places that only the guest has, or -1. */
	int places[SCRATCH_PLACES];
	/* What has been found, and what the host has been told. */
	struct guest_usage found, told;
	/* When to look again at the places, or 0; and when to tell the host again. */
	uint64_t next_look, next_report;
};

/* Before the sandbox's start. */
int usage_watch(struct usage *usage, const struct sandbox_spec *spec, struct sandbox *sandbox,
                struct error *err);

/* USAGE_SIGNAL has come. */
void usage_note_write(struct usage *usage);

/* Reads the figures, and sends them if they have changed. The caller fills `found.out_of_memory`.
 */
void usage_report(struct usage *usage, struct sandbox *sandbox, struct mux *mux);

/* Looks at the places if that is due. Returns in how many milliseconds to call this again, or 0 if
 * a report is due. */
int usage_tick(struct usage *usage);

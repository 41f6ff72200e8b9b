/* The folder that holds the events, log and frames of a pooled sandbox until it has a record. It
 * lies in the state directory, and is locked while the sandbox's front lives. */
#pragma once

#include "base/error.h"

struct waiting_folder {
	/* NULL if there is no folder. */
	char *path;
	int dir;
};

int waiting_make(struct waiting_folder *folder, const char *state_dir, struct error *err);

/* Moves its files into `dir`, over any of the same names. */
int waiting_move_files(const struct waiting_folder *folder, int dir);

/* Removes it, if this process has the right to. */
void waiting_close(struct waiting_folder *folder);

/* Removes the folders of sandboxes that were killed. */
void waiting_sweep(const char *state_dir);

/* Adds the host's files to a plan, after checking both ends of each mount. */
#pragma once

#include "supervisor/plan/plan.h"

struct mounts {
	struct plan *plan;
	const char *state_dir;
	/* The --root tree, or NULL. */
	const char *tree;
	/* Found on first use. */
	struct list homes;
	struct list hidden;
};

#define AUTO_MOUNTS AUTO(mounts_finish)

/* With `target` NULL, the source shows at its own path. */
int mounts_add(struct mounts *mounts, const char *path, const char *target, struct error *err);

int mounts_check_tree(struct mounts *mounts, struct error *err);

/* Adds a note on what was hidden. */
void mounts_finish(struct mounts *mounts);

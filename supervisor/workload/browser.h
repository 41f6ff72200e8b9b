#pragma once

#include "supervisor/plan/mounts.h"

#define BROWSER_NOT_FOUND "no browser was found"

/* Makes the host's browsers show inside, and puts the one to use in the plan: `chosen`, or if that
 * is NULL, the first of Chromium, Chrome and Playwright's own. */
int browser_add(struct mounts *mounts, const char *chosen, struct error *err);

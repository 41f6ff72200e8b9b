/* Playwright starts only the Chromium build that its own version names, from its own folder. */
#pragma once

#include "supervisor/plan/mounts.h"

#define PLAYWRIGHT_INSIDE "/opt/ms-playwright"

/* Finds the copies of Playwright that show inside. For each whose build is not in `cache`, which
 * may be NULL, it links that build's path to the plan's browser. */
void playwright_link_browser(struct mounts *mounts, const char *cache);

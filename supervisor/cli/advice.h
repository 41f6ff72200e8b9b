/* Paddock's advice names the options of `run`. These rewrite it for commands that lack them. */
#pragma once

#include "supervisor/cli/options.h"

/* For `job`: an option that is not among `own` becomes the profile key that it sets. */
char *advice_as_keys(const char *text, const struct option *own);

/* For a command such as `exec` or `check`: if the text names such an option, it says whose that is.
 */
char *advice_for_run(const char *text, const struct option *own);

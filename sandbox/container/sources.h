/* Turns the steps of a root into mounts that are ready to be attached. */
#pragma once

#include "sandbox/sandbox.h"

/* Copies the steps of `spec` to `root`. In the copy, the `fd` of each mount but a ROOT_BIND and
 * ROOT_PROC is a detached mount. `notes` gets a line for each optional step that is left out. */
int sources_open(const struct sandbox_spec *spec, const struct sandbox_grant *grant,
                 struct root *root, struct list *notes, struct error *err);

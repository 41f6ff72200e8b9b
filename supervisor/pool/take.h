/* What the taker of a pooled sandbox asks for. docs/protocol.md has the format. A taker can name
 * the run and narrow its rules. One who could have opened the sandbox with any options can also
 * bring secrets and a login. */
#pragma once

#include "supervisor/run/claim.h"

/* Has the request parsed without root, checks it, and changes the claim's options and profile. */
int take_apply(struct buffer *text, struct claim *claim, struct error *err);

/* Does the parser's part once, on a request with nothing in it, so that it is up when it is needed.
 */
int take_rehearse(struct error *err);

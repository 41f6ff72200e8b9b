/* A connection whose target is known, from the address that the payload dialled or from CONNECT. */
#pragma once

#include "gate/gate.h"

/* What the rules say of a target, for any of `schemes`. Stores the schemes that they allow. */
enum denial_reason site_judge(const struct gate *gate, const struct target *target,
                              unsigned *schemes);

/* The same for the connection's target, which a person may be asked about. */
enum denial_reason site_admit(struct connection *connection, unsigned *schemes);

/* Whether the gate must see each request, whatever the scheme of the rule that allows the target.
 */
bool site_is_inspected(const struct gate *gate, const struct target *target, unsigned schemes);

/* Checks what the payload sends against the target, and carries it. */
void site_serve(struct connection *connection);

/* Hands both sockets to a tunnel, after what has been read from each. */
void site_splice(struct connection *connection);

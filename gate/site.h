/* Denies, splices or inspects a connection once its target is known, from the address that the
 * payload dialled or from CONNECT. */
#pragma once

#include "gate/gate.h"

/* Whether the rules allow `target` for any of `*schemes`. Narrows `*schemes` to those allowed. */
enum denial_reason site_judge(const struct gate *gate, const struct target *target,
                              unsigned *schemes);

/* Like site_judge for the connection's target, but may also admit an unlisted host (unlisted.h). */
enum denial_reason site_admit(struct connection *connection, unsigned *schemes);

/* Whether the gate must see each request, whatever the scheme of the rule that allows the target.
 */
bool site_is_inspected(const struct gate *gate, const struct target *target, unsigned schemes);

/* Admits the target, checks the payload's SNI or Host against it, and carries the connection. */
void site_serve(struct connection *connection);

/* Forwards what has already been read from each socket, and hands both to a tunnel. */
void site_splice(struct connection *connection);

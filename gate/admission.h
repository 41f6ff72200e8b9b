/* Decides whether a connection's target is allowed, and whether its requests are inspected. */
#pragma once

#include "gate/gate.h"

/* Whether the rules allow `target` for any of `*schemes`. Narrows `*schemes` to those allowed. */
enum denial_reason admission_judge(const struct gate *gate, const struct target *target,
                                   unsigned *schemes);

/* Like admission_judge for the connection's target, but may also admit an unlisted host
 * (unlisted.h). */
enum denial_reason admission_decide(struct connection *connection, unsigned *schemes);

/* Whether the gate must see each request, whatever the scheme of the rule that allows the target.
 */
bool admission_inspects(const struct gate *gate, const struct target *target, unsigned schemes);

/* Names that no rule allows or denies. They are blocked, unless the run asks a person about each
 * (network.ask_hosts) or is learning. Nothing is looked up before a name is admitted. */
#pragma once

#include "gate/gate.h"

/* Whether learning or a person could admit the host, given what the rules say of it. */
bool unlisted_is_open(const struct gate *gate, const struct hostname *host, struct verdict verdict);

/* Waits for the decision on the connection's target, which stands for the rest of the run. */
bool unlisted_admit(struct connection *connection);

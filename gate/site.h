/* Denies, splices or inspects a connection once its target is known, from the address that the
 * payload dialled or from CONNECT. */
#pragma once

#include "gate/gate.h"

/* Admits the target, checks the payload's SNI or Host against it, and carries the connection. */
void site_serve(struct connection *connection);

/* Forwards what has already been read from each socket, and hands both to a tunnel. */
void site_splice(struct connection *connection);

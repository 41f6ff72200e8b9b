/* Does for the console's server the few things that need root, and holds it to its scope.
 *
 * A request is a message whose text is "VERB ID ARGUMENT", and whose first number is an attempt or
 * a time. It carries the socket for its reply, which is MESSAGE_FAILED, or else may carry a
 * descriptor. broker.c has the table of verbs. Each request is served by a child, so that a run
 * which does not answer holds up no other, and above all not the emergency stop. */
#pragma once

#include "supervisor/watch/scope.h"

/* Returns 0 when the server has closed `requests`, and 1 on a signal to end. A server that cannot
 * go on sends MESSAGE_FAILED, whose text is then the error. */
int broker_serve(const struct scope *scope, int requests, struct error *err);

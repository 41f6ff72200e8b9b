/* What the front and paddock-rootless tell each other. Each replaces the other with an exec.
 *
 *   paddock-rootless PROGRAM ARG0 ARG...    runs PROGRAM as uid 0 of a new user namespace
 *   paddock-rootless --as-user COMMAND...   from there, runs COMMAND under the user's own ids */
#pragma once

#define ROOTLESS_PROGRAM "paddock-rootless"
#define ROOTLESS_AS_USER "--as-user"

/* PROGRAM gets this variable. It is empty in the namespace. If there can be none, PROGRAM runs all
 * the same, and the variable says why. */
#define ROOTLESS_VARIABLE "PADDOCK_ROOTLESS_OUTCOME"

/* Whether Paddock runs as root or rootless. Whoever calls it decides: an ordinary user's Paddock is
 * rootless, and first has paddock-rootless put it in a user namespace. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Chooses the host. Call it before anything that needs one. */
void mode_choose(void);

/* For an ordinary user, replaces this program with itself in a user namespace. Returns for root, in
 * that namespace, and if there can be none. */
void mode_enter(char **argv);

/* Says what keeps this process from starting and managing runs. */
int mode_check(struct error *err);

/* "root" or "rootless". */
const char *mode_name(void);

/* The uid, on the machine, of whoever runs Paddock. Only until the front takes a leased one. */
uid_t mode_user(void);

/* A folder of the user's: that of the XDG `variable`, else `usual` in the home; and in it `name`.
 */
char *mode_user_folder(const char *variable, const char *usual, const char *name);

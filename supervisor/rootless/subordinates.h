/* Reads the text of /etc/subuid or /etc/subgid, whose lines are NAME:FIRST:COUNT. */
#pragma once

#include "base/list.h"
#include "sandbox/host/host.h"

#include <pwd.h>
#include <stdint.h>

/* Adds the arguments of newuidmap that make `own` id 0, and the account's ranges 1 to ROOTLESS_IDS.
 * Returns false if those are too small. */
bool subordinates_map(const char *text, const struct passwd *account, uid_t own,
                      struct list *words);

/* The start of ROOTLESS_IDS ids that no line has. */
uint64_t subordinates_find_free(const char *text);

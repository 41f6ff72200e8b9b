/* Giving up root. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* The id for a process that has no run, and so no leased id. */
enum { CREDENTIALS_NOBODY = 65534 };

/* In the user namespace of a rootless Paddock, the id of the user who runs it. */
enum { CREDENTIALS_ROOTLESS_USER = 0 };

struct identity {
	uid_t uid;
	gid_t gid;
	bool keeps_groups;
};

/* Takes `id` as every uid and gid, clears the groups and all five capability sets, sets
 * no_new_privs, and reads each back. The change clears the parent-death signal. */
int credentials_drop(uid_t id, struct error *err);

/* Drops as credentials_drop does, and then has the kernel kill this process when its parent ends.
 * That works only while the parent is root. CREDENTIALS_ROOTLESS_USER keeps its groups. */
int credentials_drop_as_child(uid_t id, struct error *err);

/* The same, with a gid that may differ from the uid. */
int credentials_drop_to(struct identity identity, struct error *err);

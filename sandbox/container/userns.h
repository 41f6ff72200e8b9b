/* User namespaces that map one uid and one gid. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Explains the errno of a clone that asked for new namespaces. */
int userns_explain_failure(struct error *err);

/* Maps `uid` and `gid` inside the namespace of process `pid` to `host_id`. */
int userns_write_maps(pid_t pid, uid_t uid, gid_t gid, uid_t host_id, struct error *err);

/* A namespace, with no process in it, that shows files of `uid` and `gid` as `host_id`'s. */
int userns_for_mount(uid_t uid, gid_t gid, uid_t host_id, struct error *err);

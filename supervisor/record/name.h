/* Each caller has its own set of ids: root, and each user who submits jobs. A record is named ID,
 * unless another caller has that name already. It is then named ID@UID, where root's uid is 0. */
#pragma once

#include "supervisor/record/record.h"

/* Locks the record that `caller` has for `id`, or a new one. */
int name_claim(struct record *record, const char *state_dir, const char *id, uid_t caller,
               struct error *err);

/* The name of the record that `caller` means by `text`, which is an id or, from root, ID@UID. No
 * such record need exist, and it may be another caller's. */
int name_resolve(const char *state_dir, const char *text, uid_t caller, char **name,
                 struct error *err);

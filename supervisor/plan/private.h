/* Which of the host's files a payload must not be given. These rules catch mistakes; they cannot
 * know every place where a secret is kept. */
#pragma once

#include "base/error.h"
#include "base/list.h"

/* The real paths of people's home directories. */
int private_find_homes(struct list *homes, struct error *err);

/* Refuses a real path that is, holds or lies in a private place. */
int private_check(const char *path, const struct list *homes, const char *state_dir,
                  struct error *err);

/* Whether private_check refuses every path that has this name in it. */
bool private_is_credential_name(const char *name);

/* Whether a name at the top of a mount is hidden. */
bool private_hides(const char *name);

/* The hidden names that are hidden even if they appear only after the run has started. */
struct list private_always_hidden(void);

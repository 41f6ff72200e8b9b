/* The file of --login, from its lock to the text that is written back. policy/login.h has the
 * format.
 *
 * The sandbox is given only the state of the sites that the run may reach. It can change that in
 * two ways: in the browser of --cdp, and by writing the file that PADDOCK_LOGIN names. Both kinds
 * of change are laid over what the caller's file had. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "supervisor/common/caller_file.h"
#include "supervisor/outputs/collection.h"
#include "supervisor/plan/secret.h"
#include "supervisor/run/context.h"

struct login;

/* Locks the profile's file, which is made if it is missing, and reads it. Its cookies are added to
 * `secrets`. Returns NULL on failure. Needs root. */
struct login *login_open(const struct run_context *context, const struct secrets *secrets,
                         struct error *err);
void login_free(struct login **login);
/* From the claimer to the front, with its lock. `*login` may be NULL. */
void login_pack(struct pack *pack, struct login **login, const struct run_context *context,
                const struct secrets *secrets);

/* What the sandbox starts with. */
const cJSON *login_given(const struct login *login);
/* Writes that to the login's place. Needs root. */
int login_provide(const struct login *login, int place, struct error *err);
/* The file, for the monitor to write. */
struct caller_file login_file(const struct login *login);

/* Takes the JSON of the browser's state. */
void login_take_from_browser(struct login *login, const char *text);
/* Once the payload is gone: returns the file's new text, or NULL, with a warning, if it must stay
 * as it is. `network` has each site that the run was ever allowed. */
char *login_collect(struct login *login, const struct payload_files *files, const cJSON *network);

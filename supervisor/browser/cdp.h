/* The front's side of --cdp: the endpoint's port and token, the browser inside, and the two helpers
 * that stand between them. relay/relay.h tells the story. */
#pragma once

#include "base/error.h"
#include "supervisor/browser/login.h"
#include "supervisor/control/sessions.h"
#include "supervisor/outputs/copies.h"
#include "supervisor/run/channel.h"
#include "supervisor/run/context.h"
#include "supervisor/run/lifecycle.h"

struct cdp;

/* The parts that it works with. `login` may be NULL. */
struct cdp_parts {
	struct lifecycle *lifecycle;
	struct sessions *sessions;
	struct copies *copies;
	struct login *login;
};

/* Each function does nothing, or gives false or NULL, for a run without --cdp. */
struct cdp *cdp_new(const struct run_context *context, const struct cdp_parts *parts);
void cdp_free(struct cdp **cdp);

/* Listens, and starts the porter. Needs root. */
int cdp_prepare(struct cdp *cdp, struct error *err);
/* The address, with its token. No record may have it. */
const char *cdp_url(const struct cdp *cdp);
/* Once the sandbox runs: starts the relay, which has the browser started. Only the first call acts.
 */
int cdp_start(struct cdp *cdp, struct error *err);
bool cdp_is_starting(const struct cdp *cdp);
/* A pooled sandbox is being taken. Its browser counts as starting until the relay has the taker's
 * transfer limit and login, which may be NULL. */
int cdp_take(struct cdp *cdp, struct login *login, struct error *err);

/* Has the relay save the login and finish a download, within `timeout_ms`. */
void cdp_finish(struct cdp *cdp, uint64_t timeout_ms);
bool cdp_has_relay(const struct cdp *cdp);
/* The sandbox is gone: takes the relay's last messages, and ends it. */
void cdp_end(struct cdp *cdp);

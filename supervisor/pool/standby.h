/* Takes a pooled sandbox from its start to its taker. The pool itself is kept by the program that
 * has opened the sandbox, its owner, to which the sandbox is tied like any other with --connect.
 *
 * WARMING      The sandbox has every control of a run, and a deadline of its own. Its gate is
 * closed, and it has no secret, key, login or record. The display and the browser start, and the
 *              owner may run commands.
 * WAITING      The payload is frozen, until it is taken or pool.max_age has passed.
 * BEING_TAKEN  The claimer (claimer.h) makes a run of it. The recorders learn the secrets, and the
 *              gate its rules and keys, before the payload is thawed.
 * TAKEN        It is an open sandbox like any other, and never goes back. */
#pragma once

#include "supervisor/control/slot.h"
#include "supervisor/frames/capture.h"
#include "supervisor/run/claim.h"
#include "supervisor/run/network.h"
#include "supervisor/run/startup.h"

struct standby;

struct standby_parts {
	struct lifecycle *lifecycle;
	struct network *network;
	struct console *console;
	struct sessions *sessions;
	struct cdp *cdp;
	struct capture *capture;
	struct startup *startup;
	struct slot *slot;
	const int *places;
};

struct standby *standby_new(struct claim *claim, const struct standby_parts *parts);
/* Only after the claim is closed. */
void standby_free(struct standby **standby);

/* Starts the claimer, and takes over `*from_connector`. Needs root. */
int standby_begin(struct standby *standby, int *from_connector, struct error *err);

/* These serve CONTROL_FREEZE and CONTROL_TAKE, and take over `*client` if they succeed. */
int standby_freeze(struct standby *standby, int *client, struct error *err);
int standby_take(struct standby *standby, int *client, struct error *err);

/* The rest do nothing for NULL, which a sandbox that is not pooled has. */

/* Before the payload starts: refuses a host that cannot freeze it. */
int standby_check_freezer(const struct standby *standby, struct error *err);
/* Carries out a take that has been asked for. It turns the loop, so no callback may call it. */
void standby_go_on(struct standby *standby);
/* Once the sandbox is gone: ends the claimer, and adds "pool" to the result. */
void standby_end(struct standby *standby);

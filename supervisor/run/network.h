/* The front's side of the gate, the run's egress proxy. It starts the gate, gives it the listeners,
 * and records what the gate reports. A gate that holds a secret or ends TLS starts before the
 * payload. Any other starts when a listener first has something for it; until then a connection
 * waits in the backlog. That of a pooled sandbox starts with the sandbox, and is closed. */
#pragma once

#include "supervisor/approvals/approvals.h"
#include "supervisor/record/traffic.h"
#include "supervisor/run/lifecycle.h"
#include "supervisor/run/spending.h"

struct network;

/* `recorder` is the payload's. */
struct network *network_new(const struct run_context *context, struct lifecycle *lifecycle,
                            struct recorder *recorder);

/* Ends the gate if need be. */
void network_free(struct network **network);

/* Listens on the published ports, and notes them in the result. */
int network_publish(struct network *network, struct error *err);

/* Starts the gate if it is needed before the payload. `vault` is as vault.h has it, or -1. */
int network_start_early(struct network *network, int vault, struct error *err);

/* The PEM of an authority that the gate has made then, or an empty text. */
const char *network_authority(const struct network *network, enum gate_authority which);

/* Where the sandbox is to add its listeners. Call network_watch once it has. */
struct listeners *network_listeners(struct network *network);
int network_watch(struct network *network, struct error *err);

/* A pooled sandbox is being taken: gives its gate the rules of the context's settings, and the
 * keys. */
int network_open(struct network *network, int vault, struct error *err);
bool network_is_opening(const struct network *network);

/* Changes the rules; see rule_change.h. If a gate has to take them first, this takes over
 * `*client`, and sends it CONTROL_NETWORK once the gate has. */
int network_change(struct network *network, const cJSON *change, bool only_narrows, int *client,
                   struct error *err);
/* A canonical "network" that allows each site which the run was allowed at any time. */
cJSON *network_widest_rules(const struct network *network);
/* While a person has taken the run over, calls to APIs wait. */
void network_hold(struct network *network, bool held);

/* Ends the network: at once, or after what the payload has sent has passed. */
void network_end(struct network *network, bool at_once);
bool network_has_gate(const struct network *network);

struct approvals *network_approvals(const struct network *network);
const struct spending *network_spending(const struct network *network);
const struct traffic *network_traffic(const struct network *network);
struct channel *network_channel(struct network *network);

/* The channel between the supervisor and paddock-gate, the egress proxy.
 *
 * Its settings: "redact"; "network" and "budget", as in the profile; "transfer", in bytes; the
 * flags "learns", "has_browser", "has_vault" and "is_closed", with which it refuses everything;
 * "apis", whose entries also have "name", "port", "tls", "stand_in" and "variable"; and
 * "inspected", with the "domains" and "ports" whose TLS ends at the gate, the "api_hosts" among
 * them, the "roots" to trust, and the "causes": each API and each rule with request rules, as its
 * "rule", "host" and "domain" and the flag "is_api".
 *
 * GATE_VAULT has one JSON object a line. Each maps an API's place in the list to its key, or
 * GATE_VAULT_PROXY to USER:PASSWORD. */
#pragma once

#include "policy/denial.h"
#include "protocol/helper.h"

/* The comment on each message lists its numbers in order, and then its text. */
enum gate_message {
	/* To the gate: an enum listener_kind and a port. It carries the listener. */
	GATE_LISTENER = 2,
	/* To the gate: a question's number, and whether it is approved. */
	GATE_ANSWER,
	/* To the gate: whether calls to APIs must wait. */
	GATE_HOLD,
	/* To the gate: it carries a file with a new "network". The gate replies with the same type
	 * once it has cut the connections that those rules do not allow. */
	GATE_RULES,
	/* To the gate: deliver what the payload has sent, and exit. */
	GATE_FINISH,
	/* To the gate: reset every connection, and exit. */
	GATE_CUT,
	/* From a gate that ends TLS, first of all: an enum gate_authority; its PEM, or nothing. */
	GATE_AUTHORITY,
	/* From the gate, when a line of its ledger is new, and with the totals at the end: the
	 * numbers of enum traffic_field; a host, and perhaps a space and a detail. With port 0, the
	 * line is for look-ups and the detail is their record type. For a request that was denied
	 * or not approved, it is "METHOD /path", and perhaps more words. Any other is words for
	 * denial_explain. */
	GATE_TRAFFIC,
	/* From the gate: the enum gate_limit that has been hit. */
	GATE_LIMIT,
	/* From the gate: whether a call to an API was a turn; the fields of its event, as JSON. */
	GATE_CALL,
	/* From the gate, at the end: how many calls that were no turn it has only counted. */
	GATE_UNREPORTED,
	/* From the gate: whether the admitted calls have ended; the first time, which ceiling a
	 * call would pass, with the arithmetic. */
	GATE_SPENT,
	/* From the gate: a question's number and its enum question_kind; its text, escaped, and
	 * on a second line the Content-Type of a held request. */
	GATE_QUESTION,
	/* From the gate: the number of a question whose asker has gone. */
	GATE_WITHDRAW,
	/* On GATE_SOCKETS: an address family. The reply carries a TCP socket of the payload's
	 * network namespace. */
	GATE_SOCKET,
	/* From the gate: the place in the list of an API whose key command should run again. */
	GATE_KEY_WANTED,
	/* To the gate: that place. It carries the command's output, unless the command failed. */
	GATE_KEY,
	/* From the gate, after each GATE_KEY: that place, and whether it now has a new key. */
	GATE_KEY_TAKEN,
	/* To a closed gate, before GATE_OPEN: it carries the vault. */
	GATE_KEYS,
	/* To a closed gate: it carries a file with the settings "redact", "network", "budget" and
	 * "transfer". The gate replies with the same type once it follows them. */
	GATE_OPEN,
};

enum { GATE_SOCKETS = HELPER_FIRST_OWN_FD, GATE_VAULT };

#define GATE_VAULT_PROXY "proxy"

enum { GATE_MAX_APIS = 16 };

enum gate_authority { GATE_FOR_SITES, GATE_FOR_APIS, GATE_AUTHORITIES };

enum question_kind {
	QUESTION_SAFETY_CHECK,
	QUESTION_REQUEST,
	QUESTION_OWN_WORDS,
	QUESTION_HAND_OVER,
	QUESTION_HOST,
	QUESTION_KINDS
};

/* Ends the text of a question that has more than is shown. */
#define GATE_QUESTION_CUT " [cut here; the rest is not shown]"

enum traffic_field {
	TRAFFIC_LINE,
	TRAFFIC_PORT,
	TRAFFIC_DENIAL,
	/* The enum scheme that the payload wanted, where that is known; or those that were carried.
	 */
	TRAFFIC_SCHEME,
	TRAFFIC_COUNT,
	TRAFFIC_BYTES_OUT,
	TRAFFIC_BYTES_IN,
};

enum {
	GATE_MAX_CONNECTIONS = 4096,
	GATE_MAX_NAMES = 16384,
	/* Past these, the gate answers or counts by itself, so a flood costs the supervisor
	   nothing. */
	GATE_MAX_QUESTIONS = 1000,
	GATE_MAX_OTHER_CALLS = 10000,
	/* Past these, the rest of each denial reason is summed up under GATE_OTHER_HOSTS. */
	GATE_MAX_ALLOWED_LINES = 4096,
	GATE_MAX_BLOCKED_LINES = 1024,
};

#define GATE_OTHER_HOSTS "(others)"
#define GATE_UNKNOWN_HOST "(unknown)"

enum gate_limit { GATE_LIMIT_CONNECTIONS, GATE_LIMIT_NAMES, GATE_LIMIT_TRANSFER, GATE_LIMITS };

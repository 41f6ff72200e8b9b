/* What the supervisor and paddock-gate say to each other.
 *
 * Settings: "uid"; "redact"; "network" and "budget", as in the profile; "transfer", in bytes;
 * the flags "learns", "has_browser" and "has_vault"; "apis", whose entries also have "name",
 * "port", "tls", "stand_in" and "variable"; and "inspected", with the "domains" and "ports" whose
 * TLS ends at the gate, the "api_hosts" among them, and the "roots" to trust.
 *
 * GATE_VAULT has one JSON object a line. Each maps an API's place in the list to its key, or
 * GATE_VAULT_PROXY to USER:PASSWORD.
 *
 * To the gate:
 *   MESSAGE_LISTENER (an enum listener_kind, a port) with a descriptor.
 *   MESSAGE_ANSWER (a question's number, whether it is approved).
 *   MESSAGE_HOLD (whether calls to APIs must wait).
 * From the gate:
 *   MESSAGE_AUTHORITY (an enum gate_authority; PEM, or nothing), first, for each, if it inspects.
 *   MESSAGE_TRAFFIC (the numbers of enum traffic_field; a host), when a line of the ledger is new,
 *     and with the totals at the end.
 *   MESSAGE_LIMIT (an enum gate_limit).
 *   MESSAGE_CALL (whether it was a turn; an event's fields as JSON).
 *   MESSAGE_UNREPORTED (a number of calls), at the end: those that were no turn, past the first
 *     GATE_MAX_OTHER_CALLS.
 *   MESSAGE_SPENT (whether the admitted calls have ended; the first time, which ceiling).
 *   MESSAGE_QUESTION (its number, an enum question_kind; escaped text), and MESSAGE_WITHDRAW.
 *   On GATE_SOCKETS, MESSAGE_SOCKET (a family) asks for a TCP socket in the payload's namespace. */
#pragma once

#include "policy/denial.h"
#include "protocol/helper.h"

enum { GATE_SOCKETS = HELPER_FIRST_OWN_FD, GATE_VAULT };

#define GATE_VAULT_PROXY "proxy"

enum gate_authority { GATE_FOR_SITES, GATE_FOR_APIS, GATE_AUTHORITIES };

enum question_kind {
	QUESTION_SAFETY_CHECK,
	QUESTION_REQUEST,
	QUESTION_OWN_WORDS,
	QUESTION_HAND_OVER,
	QUESTION_HOST,
	QUESTION_KINDS
};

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
	/* Past these, the rest of each obstacle is summed up under GATE_OTHER_HOSTS. */
	GATE_MAX_ALLOWED_LINES = 4096,
	GATE_MAX_BLOCKED_LINES = 1024,
};

#define GATE_OTHER_HOSTS "(others)"
#define GATE_UNKNOWN_HOST "(unknown)"

enum gate_limit { GATE_LIMIT_CONNECTIONS, GATE_LIMIT_NAMES, GATE_LIMIT_TRANSFER, GATE_LIMITS };

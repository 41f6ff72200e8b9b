/* What the run has reached and what it was refused, one line for each host, port and outcome. */
#pragma once

#include "base/table.h"
#include "gate/io/meter.h"
#include "policy/redact/redact.h"
#include "policy/rules/hostname.h"
#include "protocol/gate.h"

struct ledger_line;

struct ledger {
	struct redactor redactor;
	struct table lines;
	struct ledger_line *last;
	unsigned allowed_lines, blocked_lines;
	struct allowance allowance;
	bool reported[GATE_LIMITS];
};

/* Counts a connection, and returns the meter for its bytes. */
struct meter ledger_connect(struct ledger *ledger, const struct target *target);

/* Notes what a connection that has been counted carries. */
void ledger_note_scheme(struct ledger *ledger, const struct target *target, unsigned scheme);

/* `target` may be NULL, and `scheme` 0. */
void ledger_refuse(struct ledger *ledger, const struct target *target, enum denial_reason denial,
                   unsigned scheme);

bool ledger_has(const struct ledger *ledger, const struct target *target,
                enum denial_reason denial);

void ledger_hit_limit(struct ledger *ledger, enum gate_limit limit);

/* Sends the totals. */
void ledger_close(struct ledger *ledger);

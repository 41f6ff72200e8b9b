/* The network rules of a run that is under way. A client asks for a change (rule_change.h), and is
 * answered once the gate has taken the new rules. */
#pragma once

#include "base/child.h"
#include "supervisor/run/context.h"

enum { LIVE_RULES_MAX_CHANGERS = 16 };

struct live_rules {
	const struct run_context *context;
	/* Its pid is 0 until it is started. It then gets `current`. */
	const struct child *gate;
	/* The rules as they are now, and as they would be had nothing been taken away. */
	cJSON *current, *widest;
	/* The clients whose changes the gate has not confirmed, oldest first. */
	int changers[LIVE_RULES_MAX_CHANGERS];
	size_t changer_count;
};

/* Starts over with the planned rules. */
void live_rules_reset(struct live_rules *rules, const struct egress *egress);
void live_rules_free(struct live_rules *rules);

/* See network_change. */
int live_rules_change(struct live_rules *rules, const cJSON *change, bool only_narrows, int *client,
                      struct error *err);
/* The gate has taken the oldest change. Returns false if none was waiting. */
bool live_rules_confirm(struct live_rules *rules);
/* Also allows the hosts in `reached`, since one that a person has approved has no rule. */
cJSON *live_rules_widest(const struct live_rules *rules, const struct list *reached);

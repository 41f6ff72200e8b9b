#include "supervisor/run/live_rules.h"

#include "base/fd.h"
#include "base/message.h"
#include "protocol/control.h"
#include "protocol/gate.h"
#include "supervisor/run/rule_change.h"

#include <string.h>

void live_rules_reset(struct live_rules *rules, const struct egress *egress)
{
	const cJSON *planned = json_get(egress->settings, "network");
	json_release(&rules->current);
	json_release(&rules->widest);
	rules->current = planned ? cJSON_Duplicate(planned, true) : cJSON_CreateObject();
	rules->widest = cJSON_Duplicate(rules->current, true);
}

void live_rules_free(struct live_rules *rules)
{
	for (size_t i = 0; i < rules->changer_count; i++)
		fd_close(&rules->changers[i]);
	json_release(&rules->current);
	json_release(&rules->widest);
}

static int send_to_gate(struct live_rules *rules, const cJSON *changed, int *client,
                        struct error *err)
{
	AUTO_CLOSE int file = json_to_fd(changed);
	if (rules->changer_count == LIVE_RULES_MAX_CHANGERS)
		return error_set(err, EBUSY, "the gate has not taken the earlier changes yet");
	if (file < 0 || message_send(rules->gate->channel, &(struct message){GATE_RULES}, file) < 0)
		return error_system(err, "cannot pass the rules to the gate");
	rules->changers[rules->changer_count++] = fd_take(client);
	return 0;
}

int live_rules_change(struct live_rules *rules, const cJSON *change, bool only_narrows, int *client,
                      struct error *err)
{
	static const char *const widening[] = {"allow", NULL};
	static const char *const recorded[] = {"allow", "deny", "off", "by", NULL};
	AUTO_JSON cJSON *changed = cJSON_Duplicate(rules->current, true);
	TRY(rule_change_check(changed, change, rules->context->plan, only_narrows, err));
	rule_change_apply(changed, change);
	TRY(rule_change_check_outcome(changed, change, err));
	if (rules->gate->pid)
		TRY(send_to_gate(rules, changed, client, err));
	json_release(&rules->current);
	rules->current = mem_take(&changed);
	AUTO_JSON cJSON *allowed = json_pick(change, widening);
	rule_change_apply(rules->widest, allowed);
	sink_event(rules->context->sink, "network", json_pick(change, recorded));
	return 0;
}

bool live_rules_confirm(struct live_rules *rules)
{
	if (!rules->changer_count)
		return false;
	message_post(rules->changers[0], CONTROL_NETWORK, 0, "");
	fd_close(&rules->changers[0]);
	memmove(rules->changers, rules->changers + 1,
	        --rules->changer_count * sizeof *rules->changers);
	return true;
}

cJSON *live_rules_widest(const struct live_rules *rules, const struct list *reached)
{
	cJSON *widest = cJSON_Duplicate(rules->widest, true);
	AUTO_JSON cJSON *change = cJSON_CreateObject();
	json_set(change, "allow", json_new_strings(reached));
	rule_change_apply(widest, change);
	return widest;
}

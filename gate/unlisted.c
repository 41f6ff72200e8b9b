#include "gate/unlisted.h"

#include <string.h>

/* How often a connection polls for the answer when another has asked about the same target. */
enum { POLL_MS = 50 };

enum decision { UNASKED, ASKING, APPROVED, REFUSED };

bool unlisted_is_open(const struct gate *gate, const struct hostname *host, struct verdict verdict)
{
	if (verdict.denied || verdict.excluded || host->is_address || !strchr(host->text, '.'))
		return false;
	if (json_flag(gate->settings, "learns"))
		return true;
	if (json_flag(gate->settings, "has_browser") && is_browser_background_host(host->text))
		return false;
	return json_flag(gate->settings, "network.ask_hosts");
}

/* The question stays open if the client gives up, so that its next try has the answer. */
static bool ask(struct connection *connection, const char *host_and_port)
{
	struct gate *gate = connection->gate;
	struct question question = {.task = connection->task};
	questions_put(&gate->questions, &question, &gate->ledger.redactor, QUESTION_HOST,
	              host_and_port);
	while (!question.answered)
		task_wait(question.task, NULL, 0, TASK_FOREVER);
	questions_end(&gate->questions, &question);
	return question.approved;
}

bool unlisted_admit(struct connection *connection)
{
	struct gate *gate = connection->gate;
	const struct target *target = &connection->target;
	if (!unlisted_is_open(gate, &target->host,
	                      ruleset_judge(&gate->rules, &target->host, target->port)))
		return false;
	if (json_flag(gate->settings, "learns"))
		return true;
	AUTO_FREE char *host_and_port = mem_format("%s:%u", target->host.text, target->port);
	if (gate->decisions.count >= GATE_MAX_NAMES && !table_find(&gate->decisions, host_and_port))
		return false;
	enum decision *decision = table_obtain(&gate->decisions, host_and_port, sizeof *decision);
	if (*decision == UNASKED) {
		*decision = ASKING;
		*decision = ask(connection, host_and_port) ? APPROVED : REFUSED;
	}
	while (*decision == ASKING)
		task_wait(connection->task, NULL, 0, task_deadline(connection->task, POLL_MS));
	return *decision == APPROVED;
}

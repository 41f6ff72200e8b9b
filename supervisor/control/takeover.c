#include "supervisor/control/takeover.h"

#include "base/fd.h"

#include <string.h>
#include <sys/socket.h>

static void announce(const struct takeover *takeover, bool is_taken, bool has_left)
{
	struct sink *sink = takeover->context->sink;
	cJSON *fields = cJSON_CreateObject();
	json_set_text(fields, "by", takeover->who);
	if (has_left)
		json_set_flag(fields, "left", true);
	sink_hold_clock(sink, is_taken ? 1 : -1);
	network_hold(takeover->network, is_taken);
	approvals_note_take_over(network_approvals(takeover->network), is_taken);
	sink_event(sink, is_taken ? "take_over" : "give_back", fields);
}

static void answer_hand_overs(const struct takeover *takeover)
{
	struct approvals *approvals = network_approvals(takeover->network);
	AUTO_JSON cJSON *open = approvals_list(approvals);
	JSON_EACH (item, open)
		if (strcmp(json_text(item, "kind", ""), "hand_over") == 0)
			approvals_answer(approvals, json_text(item, "id", ""), true, takeover->who);
}

/* Someone who only leaves has not done the step that a hand-over asks for. */
static void on_holder(void *owner, int holder)
{
	struct takeover *takeover = owner;
	char byte;
	ssize_t got = recv(holder, &byte, 1, MSG_DONTWAIT);
	if (got < 0 && errno == EAGAIN)
		return;
	announce(takeover, false, got <= 0);
	if (got > 0)
		answer_hand_overs(takeover);
	takeover_close(takeover);
}

int takeover_begin(struct takeover *takeover, const char *who, struct error *err)
{
	if (takeover->holder >= 0)
		return error_set(err, EBUSY, "another viewer has control, through %s",
		                 takeover->who);
	int pair[2];
	TRY(message_pair(pair, err));
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	TRY(loop_watch(takeover->context->loop, ours, on_holder, takeover, err));
	takeover->holder = fd_take(&ours);
	takeover->who = mem_strdup(who);
	announce(takeover, true, false);
	return fd_take(&theirs);
}

void takeover_close(struct takeover *takeover)
{
	loop_forget(takeover->context->loop, takeover->holder);
	fd_close(&takeover->holder);
	mem_release(&takeover->who);
}

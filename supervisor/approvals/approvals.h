/* The run's one queue of questions. The first answer counts, whether it comes from the terminal,
 * `paddock approve` or the profile's command. Anything but a clear yes in time is a no. */
#pragma once

#include "base/message.h"
#include "supervisor/run/state.h"

int approvals_open(struct run *run, struct error *err);

/* Takes a MESSAGE_QUESTION or MESSAGE_WITHDRAW. False if it is malformed. */
bool approvals_take(struct run *run, const struct message *message);

/* False if no such question is open. */
bool approvals_answer(struct run *run, const char *id, bool approved, const char *who);

/* The open questions, as `paddock approvals --json` has them. */
cJSON *approvals_list(const struct run *run);

/* Withdraws them all, because the network has ended. */
void approvals_close(struct run *run);

/* The run's one queue of questions for a person. The gate asks, and waits. The first answer counts,
 * whether it comes from the terminal, `paddock approve` or the profile's approval.command. Anything
 * but a clear yes in time is a no. The run's clock stands still while a question is open. */
#pragma once

#include "protocol/gate.h"
#include "supervisor/run/recorder.h"

struct approvals;

/* Carries the answer to the question that the gate has given this number. */
typedef void approvals_reply(void *owner, int64_t number, bool approved);

/* `recorder` is the payload's, which a prompt suspends. */
struct approvals *approvals_new(const struct run_context *context, struct recorder *recorder,
                                approvals_reply *reply, void *owner);
void approvals_free(struct approvals **approvals);

/* `text` is that of GATE_QUESTION. */
void approvals_ask(struct approvals *approvals, int64_t number, enum question_kind kind,
                   const char *text);
void approvals_withdraw(struct approvals *approvals, int64_t number);

/* While a person has control, a hand-over does not time out. */
void approvals_note_take_over(struct approvals *approvals, bool is_taken);

/* False if no such question is open. */
bool approvals_answer(struct approvals *approvals, const char *id, bool approved, const char *who);

/* The open questions, as `paddock approvals --json` has them. */
cJSON *approvals_list(const struct approvals *approvals);

/* Refuses them all, and any later one, because the network has ended. */
void approvals_close(struct approvals *approvals);

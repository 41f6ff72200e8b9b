/* The supervisor's side of the APIs: the totals, and the end of the budget. */
#pragma once

#include "base/message.h"
#include "supervisor/run/state.h"

/* Takes a MESSAGE_CALL or MESSAGE_SPENT. False if it is malformed. */
bool spending_take(struct run *run, const struct message *message);

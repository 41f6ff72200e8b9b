/* A helper's messages to the supervisor. These wait for room in the channel, and a helper that
 * cannot report exits. */
#pragma once

#include "base/json.h"
#include "base/message.h"

int report_message(const struct message *message);
int report_with_fd(const struct message *message, int fd);

/* Sends `value` as the text; -EMSGSIZE if it does not fit. */
int report_json(int type, int64_t number, const cJSON *value);
/* Sends a long text as many messages. The first number is 1 in the last of them. */
void report_in_pieces(int type, const char *text);
/* Sends `request`, and returns the descriptor that comes with the reply. */
int report_asking_for_fd(const struct message *request);

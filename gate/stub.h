/* The payload's DNS server. It answers from the rules alone, and forwards no query. */
#pragma once

#include "gate/gate.h"

/* Answers one waiting datagram. False if there was none. */
bool stub_answer_datagram(struct gate *gate, int socket);

void stub_serve_stream(struct connection *connection);

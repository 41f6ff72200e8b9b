/* Applies a site's request rules, and passes the payload's own questions to a person. */
#pragma once

#include "gate/http/exchange.h"

/* True if the request may go to its site. */
bool guard_request(struct exchange *exchange);

/* Answers a request to PADDOCK_ASK_URL. Returns false. */
bool guard_serve_question(struct exchange *exchange);

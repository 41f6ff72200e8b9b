/* Describes a held request to the person who is asked about it. */
#pragma once

#include "gate/http/exchange.h"

/* More of a body is redacted than a question shows, so that no secret is cut in two. */
enum { SUMMARY_BODY_SAMPLE = 128 * 1024 };

bool summary_is_form(const struct http_message *request);

/* "METHOD URL", and for a body " with N bytes: BODY".
 *
 * No part of the body can pass for another. A form is decoded, but for an "&", "=" or "%" within a
 * name or value. JSON loses the white space around its punctuation. Any other body, and a form, has
 * each backslash doubled, since the question shows a control character as "\xNN". */
char *summary_of_request(const struct exchange *exchange);

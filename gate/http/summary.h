/* Describes a held request to the person who is asked about it. */
#pragma once

#include "gate/http/exchange.h"

/* More of a body is redacted than a question shows, so that no secret is cut in two. */
enum { SUMMARY_BODY_SAMPLE = 128 * 1024 };

/* "METHOD URL", and for a body " with N bytes: BODY".
 *
 * No part of the body can pass for another. A form is decoded, but for an "&", "=", "%" or "{"
 * within a name or value. JSON, which curl may label as a form, loses the white space around its
 * punctuation. Any other body, and a form, has each backslash doubled, since the question shows a
 * control character as "\xNN". */
char *summary_of_request(const struct exchange *exchange, const char *method);

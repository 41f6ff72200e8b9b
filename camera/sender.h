/* Sends frames and actions to the supervisor. */
#pragma once

#include "base/buffer.h"
#include "policy/redact/redact.h"

#include <turbojpeg.h>

enum { SENDER_JPEG_QUALITY = 70 };

struct sender {
	struct redactor redactor;
	/* For JPEG, both ways. */
	tjhandle encoder, decoder;
	/* Of the frames that come within this long of each other, only the last is kept. */
	uint64_t period_ms;
	uint64_t period_began_ms;
};

/* Empty if `text` is malformed. */
struct buffer sender_decode_base64(const char *text);

void sender_send_frame(struct sender *sender, const void *image, size_t size);
void sender_send_action(struct sender *sender, const char *text);

#include "camera/sender.h"

#include "base/clock.h"
#include "base/fd.h"
#include "helpers/common/report.h"
#include "protocol/camera.h"

#include <nettle/base64.h>
#include <stdio.h>
#include <string.h>

#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"
#define JPEG_SIGNATURE "\xff\xd8\xff"

struct buffer sender_decode_base64(const char *text)
{
	struct base64_decode_ctx decoder;
	struct buffer bytes = {0};
	size_t size = BASE64_DECODE_LENGTH(strlen(text));
	uint8_t *room = (uint8_t *)buffer_reserve(&bytes, size);
	base64_decode_init(&decoder);
	bool is_valid = base64_decode_update(&decoder, &size, room, strlen(text), text) &&
	                base64_decode_final(&decoder);
	buffer_commit(&bytes, is_valid ? size : 0);
	return bytes;
}

static bool starts_with(const void *image, size_t size, const char *signature)
{
	return size > strlen(signature) && memcmp(image, signature, strlen(signature)) == 0;
}

void sender_send_frame(struct sender *sender, const void *image, size_t size)
{
	bool is_png = starts_with(image, size, PNG_SIGNATURE);
	bool is_fit = size <= CAMERA_MAX_FRAME_SIZE &&
	              (is_png || starts_with(image, size, JPEG_SIGNATURE));
	AUTO_CLOSE int file = is_fit ? fd_from_memory(image, size) : -1;
	if (file < 0) {
		report_message(&(struct message){CAMERA_FRAME_LOST});
		return;
	}
	uint64_t now = clock_monotonic_ms();
	bool replaces = now - sender->period_began_ms < sender->period_ms;
	if (!replaces)
		sender->period_began_ms = now;
	report_with_fd(&(struct message){CAMERA_FRAME, {is_png, replaces}}, file);
}

void sender_send_action(struct sender *sender, const char *text)
{
	struct message action = {CAMERA_ACTION};
	AUTO_FREE char *clean = redact_text(&sender->redactor, text);
	snprintf(action.text, sizeof action.text, "%s", clean);
	report_message(&action);
	/* What the screen showed before an action is worth keeping. */
	sender->period_began_ms = 0;
}

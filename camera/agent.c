/* The bundled agent's own screenshots, which have its masks. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "camera/camera.h"
#include "protocol/camera.h"
#include "relay/supervisor.h"

#include <unistd.h>

/* The pause keeps a flood of lines from becoming the supervisor's work. */
enum { CHUNK = 65536, MAX_LINE = 4 * CAMERA_MAX_FRAME_SIZE, PAUSE_MS = 2 };

static void take_line(struct sender *sender, const char *line)
{
	if (text_starts_with(line, "action ")) {
		sender_send_action(sender, line + strlen("action "));
	} else if (text_starts_with(line, "frame ")) {
		AUTO_BUFFER struct buffer image = sender_decode_base64(line + strlen("frame "));
		sender_send_frame(sender, image.data, image.length);
	}
	clock_sleep_ms(PAUSE_MS);
}

int agent_follow(struct sender *sender, struct error *err)
{
	AUTO_CLOSE int agent = supervisor_dial(CAMERA_AGENT_PORT, "the agent", err);
	AUTO_BUFFER struct buffer input = {0};
	TRY(agent);
	for (ssize_t size; (size = read(agent, buffer_reserve(&input, CHUNK), CHUNK)) > 0;) {
		size_t searched = input.length;
		buffer_commit(&input, (size_t)size);
		for (char *end;
		     (end = memchr(input.data + searched, '\n', input.length - searched));
		     searched = 0) {
			*end = '\0';
			take_line(sender, input.data);
			buffer_consume(&input, (size_t)(end + 1 - input.data));
		}
		if (input.length > MAX_LINE)
			break;
	}
	return 0;
}

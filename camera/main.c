#include "base/clock.h"
#include "base/message.h"
#include "camera/camera.h"
#include "helpers/common/confine.h"
#include "protocol/camera.h"

#include <fcntl.h>
#include <seccomp.h>
#include <unistd.h>

enum { PERIOD_MS = 500 };
/* The camera looks for its source more often at first, since a script starts its browser early and
 * may be done with it in a fraction of a second. */
enum { EARLY_MS = 20000, EARLY_RETRY_MS = 20, RETRY_MS = 100 };

static const struct permit permits[] = {
	PERMIT(connect),
	PERMIT(shutdown),
	PERMIT(setsockopt),
	PERMIT(sendto),
	PERMIT(recvfrom),
	PERMIT(writev),
	PERMIT(memfd_create),
	PERMIT(lseek),
	PERMIT_IF(fcntl, 1, F_GETFL),
	PERMIT_IF(fcntl, 1, F_SETFL),
	PERMIT_IF(fcntl, 1, F_SETFD),
};

static int start(struct sender *sender, enum camera_source *source, char **argv, struct error *err)
{
	AUTO_JSON cJSON *settings = NULL;
	TRY(confine_self(argv, permits, COUNT_OF(permits), &settings, err));
	*source = (enum camera_source)json_count(settings, "source");
	sender->encoder = mem_check(tjInitCompress());
	sender->decoder = mem_check(tjInitDecompress());
	sender->period_ms = *source == CAMERA_AGENT ? 0 : PERIOD_MS;
	return redactor_load(&sender->redactor, json_get(settings, "redact"), err);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct error err = {0};
	struct sender sender = {0};
	enum camera_source source;
	if (start(&sender, &source, argv, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	/* A source is not there at first, and a browser may be started many times. */
	for (uint64_t late_ms = clock_monotonic_ms() + EARLY_MS;;) {
		int result = source == CAMERA_AGENT    ? agent_follow(&sender, &err)
		             : source == CAMERA_SCREEN ? screen_follow(&sender, &err)
		                                       : pages_follow(&sender, &err);
		if (result == -ECANCELED || result == -EPIPE)
			_exit(0);
		clock_sleep_ms(clock_monotonic_ms() < late_ms ? EARLY_RETRY_MS : RETRY_MS);
	}
}

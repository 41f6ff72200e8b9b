#include "helpers/common/report.h"

#include "base/fd.h"
#include "helpers/common/confine.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

int report_message(const struct message *message)
{
	int result;
	while ((result = message_send(HELPER_CHANNEL, message, -1)) == -EAGAIN)
		fd_wait(HELPER_CHANNEL, POLLOUT, -1);
	if (result < 0 && result != -EPIPE && result != -ECONNRESET)
		_exit(EXIT_REFUSED);
	return result;
}

int report_json(int type, int64_t number, const cJSON *value)
{
	struct message message = {type, {number}};
	AUTO_FREE char *text = json_format(value, false);
	if (strlen(text) >= sizeof message.text)
		return -EMSGSIZE;
	memcpy(message.text, text, strlen(text));
	return report_message(&message);
}

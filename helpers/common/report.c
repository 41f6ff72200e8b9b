#include "helpers/common/report.h"

#include "base/fd.h"
#include "helpers/common/confine.h"

#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

int report_with_fd(const struct message *message, int fd)
{
	int result;
	while ((result = message_send(HELPER_CHANNEL, message, fd)) == -EAGAIN)
		fd_wait(HELPER_CHANNEL, POLLOUT, -1);
	if (result < 0 && result != -EPIPE && result != -ECONNRESET)
		_exit(EXIT_REFUSED);
	return result;
}

int report_message(const struct message *message)
{
	return report_with_fd(message, -1);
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

void report_in_pieces(int type, const char *text)
{
	for (size_t left = strlen(text), size; left; text += size, left -= size) {
		size = MIN(left, MESSAGE_TEXT_SIZE - 1);
		struct message piece = {type, {size == left}};
		memcpy(piece.text, text, size);
		report_message(&piece);
	}
}

int report_asking_for_fd(const struct message *request)
{
	struct message reply;
	int fd = -1;
	if (report_message(request) < 0 || message_receive(HELPER_CHANNEL, &reply, &fd, 0) <= 0)
		_exit(EXIT_REFUSED);
	return fd;
}

#include "relay/supervisor.h"

#include "base/fd.h"
#include "base/message.h"
#include "base/thread.h"
#include "helpers/common/report.h"
#include "protocol/relay.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>

static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint remark_count;

int supervisor_ask(int type, int64_t number, const char *text, int *fd, struct error *err)
{
	struct message reply;
	HOLD(&asking);
	if (message_post(RELAY_REQUESTS, type, number, text) < 0 ||
	    message_receive(RELAY_REQUESTS, &reply, fd, 0) <= 0)
		return error_set(err, EPIPE, "the CDP relay cannot reach the supervisor");
	return reply.type == MESSAGE_FAILED ? error_set(err, ECANCELED, "%s", reply.text) : 0;
}

int supervisor_dial(uint16_t port, const char *server, struct error *err)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
	                              .sin_port = htons(port),
	                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
	AUTO_CLOSE int fd = -1;
	TRY(supervisor_ask(RELAY_SOCKET, 0, "", &fd, err));
	if (fcntl(fd, F_SETFL, 0) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
		return error_system(err, "cannot connect to %s", server);
	return fd_take(&fd);
}

void supervisor_remark(const char *format, ...)
{
	struct message remark = {RELAY_REMARK};
	va_list args;
	va_start(args, format);
	vsnprintf(remark.text, sizeof((struct error){0}).text, format, args);
	va_end(args);
	if (remark_count++ < RELAY_MAX_REMARKS)
		report_message(&remark);
}

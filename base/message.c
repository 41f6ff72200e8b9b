#include "base/message.h"

#include "base/fd.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEAD_SIZE offsetof(struct message, text)

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int message_pair(int pair[2], struct error *err)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return error_system(err, "cannot make a socket pair");
	return 0;
}

int message_send(int socket, const struct message *message, int fd)
{
	union one_descriptor control = {0};
	struct iovec body = {(void *)message,
	                     HEAD_SIZE + strnlen(message->text, sizeof message->text - 1)};
	struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
	if (fd >= 0) {
		packet.msg_control = &control;
		packet.msg_controllen = sizeof control;
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof fd);
		memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int message_post(int socket, int type, int64_t number, const char *text)
{
	struct message message = {.type = type, .number = {number}};
	snprintf(message.text, sizeof message.text, "%s", text);
	return message_send(socket, &message, -1);
}

int message_receive(int socket, struct message *message, int *fd, int flags)
{
	union one_descriptor control = {0};
	struct iovec body = {message, sizeof *message - 1};
	/* CMSG_LEN, unlike CMSG_SPACE, has no padding into which a second descriptor would fit. */
	struct msghdr packet = {.msg_iov = &body,
	                        .msg_iovlen = 1,
	                        .msg_control = fd ? &control : NULL,
	                        .msg_controllen = fd ? CMSG_LEN(sizeof *fd) : 0};
	ssize_t size;
	/* A peer that exits with unread messages causes one ECONNRESET, ahead of what it sent. */
	do
		size = recvmsg(socket, &packet, flags | MSG_CMSG_CLOEXEC);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	if (size <= 0)
		return size < 0 ? -errno : 0;
	AUTO_CLOSE int passed = -1;
	if (control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&passed, CMSG_DATA(&control.header), sizeof passed);
	if ((size_t)size < HEAD_SIZE || (packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return -EBADMSG;
	message->text[(size_t)size - HEAD_SIZE] = '\0';
	if (fd)
		*fd = fd_take(&passed);
	return 1;
}

void message_fail(int socket, const struct error *err)
{
	message_post(socket, MESSAGE_FAILED, err->code, err->text);
	_exit(EXIT_REFUSED);
}

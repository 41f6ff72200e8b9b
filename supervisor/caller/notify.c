#include "supervisor/caller/notify.h"

#include "base/fd.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The protocol is one datagram, and libsystemd would add a millisecond to every start. */
int notify_connect(void)
{
	struct sockaddr_un address = {AF_UNIX};
	const char *path = getenv("NOTIFY_SOCKET");
	if (!path || (*path != '/' && *path != '@') || strlen(path) >= sizeof address.sun_path)
		return -1;
	memcpy(address.sun_path, path, strlen(path));
	address.sun_path[0] = *path == '@' ? '\0' : '/';
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
	return fd < 0 || connect(fd, (struct sockaddr *)&address, size) < 0 ? -1 : fd_take(&fd);
}

void notify_ready(int manager, const char *id)
{
	AUTO_FREE char *state = mem_format("READY=1\nSTATUS=run %s", id);
	if (manager >= 0)
		send(manager, state, strlen(state), MSG_NOSIGNAL);
}

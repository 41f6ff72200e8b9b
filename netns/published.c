/* The part of listeners.h that listens on the host. */
#include "base/fd.h"
#include "netns/listeners.h"

#include <netinet/in.h>
#include <sys/socket.h>

int listeners_open_published(uint16_t *port, struct error *err)
{
	struct sockaddr_in local = {0};
	AUTO_CLOSE int fd = listeners_open_bound(SOCK_STREAM, INADDR_LOOPBACK, *port);
	if (fd < 0 || getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}) < 0) {
		error_fill(err, 0, "cannot publish on 127.0.0.1:%u", *port);
		return error_remedy(err, "choose another port, or 0 for a free one");
	}
	*port = ntohs(local.sin_port);
	return fd_take(&fd);
}

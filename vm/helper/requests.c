#include "vm/helper/requests.h"

#include "base/fd.h"
#include "base/message.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

/* Each stream may hold a window of the guest's bytes, so their number is bounded. */
enum { MAX_STREAMS = 700 };

static int send_frame(struct requests *requests, const struct message *request, int file,
                      struct error *err)
{
	AUTO_BUFFER struct buffer body = {0};
	if (file >= 0 && fd_read_all(file, GUEST_MAX_ORDER_SIZE, &body) < 0)
		return error_system(err, "cannot read a request for the virtual machine");
	struct mux_frame frame = {.kind = (uint32_t)request->number[VM_FRAME_KIND],
	                          .id = (uint32_t)request->number[VM_FRAME_ID],
	                          .value = (uint32_t)request->number[VM_FRAME_VALUE],
	                          .size = (uint32_t)body.length,
	                          .body = body.data};
	if (frame.kind == GUEST_END_COMMAND)
		commands_remove(requests->commands, frame.id);
	mux_send(requests->commands->mux, frame);
	return 1;
}

int requests_serve(struct requests *requests, struct error *err)
{
	for (;;) {
		struct message request;
		AUTO_CLOSE int fd = -1;
		int got = message_receive(VM_REQUESTS, &request, &fd, 0);
		if (got <= 0)
			return got ? error_set(err, -got, "the virtual machine lost a request") : 0;
		uint32_t number = (uint32_t)request.number[0];
		if (request.type == VM_FRAME)
			return send_frame(requests, &request, fd, err);
		if (request.type == VM_STREAM)
			mux_attach(requests->commands->mux, number, fd_take(&fd));
		else if (request.type == VM_COMMAND)
			TRY(commands_add(requests->commands, number, fd_take(&fd), err));
		else if (requests->listener_count < VM_MAX_LISTENERS)
			requests->listeners[requests->listener_count++] =
				(struct port_listener){fd_take(&fd), (uint16_t)number};
	}
}

void requests_accept(struct requests *requests, const struct port_listener *listener)
{
	struct mux *mux = requests->commands->mux;
	AUTO_CLOSE int client = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
	if (client < 0 || mux_count_streams(mux) >= MAX_STREAMS)
		return;
	uint32_t stream = VM_FIRST_CONNECTION | requests->connection_count++;
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	mux_send(mux,
	         (struct mux_frame){.kind = GUEST_CONNECT, .id = listener->port, .value = stream});
	mux_attach(mux, stream, fd_take(&client));
}

#include "gate/io/tunnel.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

enum { PIPE_SIZE = MIB, MOVES_PER_TURN = 16, HALF_CLOSED_PROBE_S = 30 };

/* One direction of a tunnel. It reads `socket`, and has `pending` bytes in its pipe. */
struct flow {
	struct socket *socket;
	int pipe[2];
	size_t pending;
	bool ended;
};

struct tunnel {
	struct tunnels *tunnels;
	struct meter meter;
	struct flow flows[2];
};

static int take_pipe(struct tunnels *tunnels, struct flow *flow)
{
	if (flow->pipe[0] >= 0)
		return 0;
	for (int i = 0; i < 2; i++)
		flow->pipe[i] = fd_take(&tunnels->spare[i]);
	if (flow->pipe[0] >= 0)
		return 0;
	if (pipe2(flow->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
		return -errno;
	/* Past the kernel's quota for this uid, pipes stay small. That bounds their memory. */
	fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
	return 0;
}

static void release_pipe(struct tunnels *tunnels, struct flow *flow)
{
	bool keep = !flow->pending && tunnels->spare[0] < 0;
	for (int i = 0; i < 2; i++) {
		if (keep)
			tunnels->spare[i] = fd_take(&flow->pipe[i]);
		fd_close(&flow->pipe[i]);
	}
	flow->pending = 0;
}

static void end_flow(struct tunnel *tunnel, enum direction direction)
{
	if (direction == TOWARDS_SITE && !tunnel->flows[direction].ended)
		tunnel->tunnels->sending--;
	tunnel->flows[direction].ended = true;
	release_pipe(tunnel->tunnels, &tunnel->flows[direction]);
}

/* Moves bytes in one direction, and fails if the read does. A failed write ends only this
 * direction, because what that peer sent earlier must still pass the other way. */
static int move(struct tunnel *tunnel, enum direction direction)
{
	struct flow *flow = &tunnel->flows[direction];
	int to = tunnel->flows[!direction].socket->fd;
	for (int turn = 0; turn < MOVES_PER_TURN && !flow->ended; turn++) {
		if (!flow->pending) {
			size_t room = meter_permit(&tunnel->meter, PIPE_SIZE);
			TRY(room ? take_pipe(tunnel->tunnels, flow) : -EDQUOT);
			ssize_t got = splice(flow->socket->fd, NULL, flow->pipe[1], NULL, room,
			                     SPLICE_F_NONBLOCK);
			if (got < 0 && errno != EAGAIN)
				return -errno;
			if (got == 0) {
				shutdown(to, SHUT_WR);
				end_flow(tunnel, direction);
			}
			if (got <= 0)
				break;
			flow->pending = (size_t)got;
			meter_count(&tunnel->meter, direction, flow->pending);
		}
		ssize_t sent =
			splice(flow->pipe[0], NULL, to, NULL, flow->pending, SPLICE_F_NONBLOCK);
		if (sent < 0 && errno != EAGAIN) {
			/* The write took the error, so a read would give a plain EOF. */
			socket_reset(flow->socket);
			end_flow(tunnel, direction);
		}
		if (sent > 0)
			flow->pending -= (size_t)sent;
		if (flow->pending || sent < 0)
			break;
	}
	if (!flow->pending)
		release_pipe(tunnel->tunnels, flow);
	return 0;
}

static void finish(struct tunnel *tunnel, bool failed)
{
	for (enum direction direction = 0; direction < 2; direction++) {
		end_flow(tunnel, direction);
		if (failed)
			socket_reset(tunnel->flows[direction].socket);
		socket_close(&tunnel->flows[direction].socket);
	}
	tunnel->tunnels->open--;
	free(tunnel);
}

/* Turns on TCP keepalive. Only a probe shows whether a peer that has sent FIN is gone for good. */
static void probe_half_closed(const struct socket *socket)
{
	setsockopt(socket->fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){HALF_CLOSED_PROBE_S}, sizeof(int));
	setsockopt(socket->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static void on_ready(struct socket *socket, int events);

/* Sets the events to poll for. splice cannot read past TCP urgent data (UV_PRIORITIZED), so that
 * ends the tunnel. Polling for it also reports errors on a socket that has reached EOF. */
static void await(struct tunnel *tunnel)
{
	for (int i = 0; i < 2; i++) {
		const struct flow *own = &tunnel->flows[i], *other = &tunnel->flows[!i];
		int events = 0;
		if (own->ended)
			events = UV_PRIORITIZED;
		else if (!own->pending)
			events = UV_READABLE | UV_PRIORITIZED;
		if (own->ended && (own->socket->wanted & UV_READABLE))
			probe_half_closed(own->socket);
		socket_want(own->socket, events | (other->pending ? UV_WRITABLE : 0), on_ready,
		            tunnel);
	}
}

static void on_ready(struct socket *socket, int events)
{
	struct tunnel *tunnel = socket->owner;
	enum direction own =
		socket == tunnel->flows[TOWARDS_SITE].socket ? TOWARDS_SITE : TOWARDS_PAYLOAD;
	bool failed = events < 0 ? tunnel->flows[own].ended : events & UV_PRIORITIZED;
	if (!failed && (events < 0 || (events & UV_READABLE)))
		failed = move(tunnel, own) < 0;
	if (!failed && (events < 0 || (events & UV_WRITABLE)))
		failed = move(tunnel, !own) < 0;
	if (failed || (tunnel->flows[0].ended && tunnel->flows[1].ended))
		finish(tunnel, failed);
	else
		await(tunnel);
}

void tunnel_start(struct tunnels *tunnels, struct socket *payload, struct socket *site,
                  struct meter meter)
{
	struct tunnel *tunnel = mem_alloc(sizeof *tunnel);
	*tunnel =
		(struct tunnel){.tunnels = tunnels,
	                        .meter = meter,
	                        .flows = {[TOWARDS_SITE] = {.socket = payload, .pipe = {-1, -1}},
	                                  [TOWARDS_PAYLOAD] = {.socket = site, .pipe = {-1, -1}}}};
	tunnels->open++;
	tunnels->sending++;
	await(tunnel);
}

/* Covers: supervisor/monitor/requests.c supervisor/common/exchange.c base/pack.c sandbox/spec.c */
#include "supervisor/monitor/requests.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PHASES = 7, MAX_FDS = 15 };

static size_t count_open_fds(void)
{
	size_t count = 0;
	for (int fd = 0; fd < 64; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* These requests name files of the host, or say what a sandbox is made of. */
static bool is_for_root(uint32_t type)
{
	return type == MONITOR_PROBE || type == MONITOR_CLEAR_CGROUPS || type == MONITOR_RESERVE ||
	       type == MONITOR_MAKE_CGROUPS || type == MONITOR_DEFINE || type == MONITOR_SEAL ||
	       type == MONITOR_OPEN_PLACES;
}

/* How many entries the array has into which a request's subject is an index, or 0 if it is none. */
static uint32_t count_subjects(uint32_t type)
{
	if (type == MONITOR_DEFINE || (type >= MONITOR_CREATE && type <= MONITOR_DESTROY))
		return SANDBOX_ROLES;
	if (type == MONITOR_CREATE_OUTPUT || type == MONITOR_COMMIT)
		return DESTINATIONS;
	if (type == MONITOR_WRITE_CALLER_FILE)
		return CALLER_FILES;
	return type == MONITOR_FIND_STOP_FILE ? STOP_FILES : 0;
}

static void read_request(int socket, enum monitor_phase phase)
{
	struct monitor monitor = {.phase = phase};
	AUTO_PACK struct pack received = {0};
	REQUIRE(pack_receive(socket, SIZE_MAX, &received) == 0);
	AUTO(requests_free) struct call call;
	if (!requests_read(&monitor, &received, &call))
		return;
	REQUIRE(phase < MONITOR_SEALED || !is_for_root(call.type));
	REQUIRE(!count_subjects(call.type) || call.request.subject < count_subjects(call.type));
	REQUIRE(call.request.fd_count <= MONITOR_MAX_FDS);
}

/* The first byte chooses the monitor's phase and the second how many descriptors come along. The
 * rest is the request. Whatever it is, a sealed monitor takes no path and keeps no descriptor. */
FUZZ(input)
{
	if (input->length < 2)
		return;
	const uint8_t *bytes = (const uint8_t *)buffer_text(input);
	size_t open_before = count_open_fds();
	int pair[2], fds[MAX_FDS];
	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0);
	struct pack sent = {.fds = fds, .fd_count = bytes[1] % (MAX_FDS + 1)};
	for (size_t i = 0; i < sent.fd_count; i++)
		fds[i] = STDERR_FILENO;
	buffer_add(&sent.bytes, bytes + 2, input->length - 2);
	REQUIRE(pack_send(pair[0], &sent) == 0);
	read_request(pair[1], 1 << bytes[0] % PHASES);
	buffer_free(&sent.bytes);
	close(pair[0]);
	close(pair[1]);
	REQUIRE(count_open_fds() == open_before);
}

#include "supervisor/run/network.h"

#include "base/fd.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/watch.h"

#include <poll.h>
#include <sys/socket.h>

/* A gate that has not gone by then is killed. */
enum { CUT_PATIENCE_MS = 500, FLUSH_PATIENCE_MS = 3000 };

int network_publish(struct run *run, struct error *err)
{
	JSON_EACH (ports, json_get(run->request->profile, "network.publish")) {
		uint16_t inner = (uint16_t)json_count(ports, "port");
		uint16_t wanted = json_get(ports, "host_port")
		                          ? (uint16_t)json_count(ports, "host_port")
		                          : inner;
		uint16_t outer = wanted;
		TRY(netns_add_listener(&run->network.listeners,
		                       listeners_open_published(&outer, err), LISTENER_PUBLISHED,
		                       inner));
		cJSON *entry = cJSON_CreateObject();
		json_set_count(entry, "host_port", outer);
		json_set_count(entry, "port", inner);
		cJSON_AddItemToArray(json_get(run->result, "network.published"), entry);
		if (!wanted)
			list_format(&run->plan.notes, "port %u is published at 127.0.0.1:%u", inner,
			            outer);
	}
	return 0;
}

int network_connect(struct run *run, struct error *err)
{
	const struct egress *egress = &run->plan.egress;
	struct netns_spec spec = {run->init.pidfd, egress->gated ? &egress->openings : NULL,
	                          run->plan.browser};
	int result = netns_set_up(&spec, &run->network.listeners, err);
	/* If PID 1 has failed already, its own message has the cause, and the loop will read it. */
	return result == -ESRCH && fd_wait(run->init.channel, POLLIN, 0) == 0 ? 0 : result;
}

static void drop_listeners(struct run *run)
{
	for (size_t i = 0; i < run->network.listeners.count; i++)
		watch_forget(run, run->network.listeners.items[i].fd);
	netns_close_listeners(&run->network.listeners);
}

static void on_gate_message(struct run *run)
{
	struct network *network = &run->network;
	struct message message;
	while (loop_next_message(run, &network->gate, &message, NULL)) {
		size_t known = network->traffic.count;
		if (message.type == MESSAGE_LIMIT && (uint64_t)message.number[0] < GATE_LIMITS)
			network->limits_hit[message.number[0]] = true;
		else if (message.type != MESSAGE_TRAFFIC ||
		         !traffic_take(&network->traffic, &message))
			loop_fail(run, "the gate sent a malformed message");
		if (network->traffic.count > known)
			loop_record(run, traffic_kind(&network->traffic.lines[known]),
			            traffic_identify(&network->traffic.lines[known]));
	}
}

static void on_socket_wanted(struct run *run)
{
	struct message message;
	struct error ignored;
	int got = message_receive(run->network.sockets, &message, NULL, MSG_DONTWAIT);
	if (got <= 0) {
		if (got != -EAGAIN)
			watch_forget(run, run->network.sockets);
		return;
	}
	int family = message.number[0] == AF_INET6 ? AF_INET6 : AF_INET;
	AUTO_CLOSE int fd = json_first(json_get(run->result, "network.published"))
	                            ? netns_inner_socket(run->init.pidfd, family, &ignored)
	                            : -1;
	message_send(run->network.sockets, &(struct message){MESSAGE_SOCKET}, fd);
}

static void on_gate_end(struct run *run)
{
	struct network *network = &run->network;
	on_gate_message(run);
	watch_forget(run, network->gate.pidfd);
	int status = helper_reap(&network->gate);
	if (!network->ending || (status && !network->overdue))
		loop_fail_by_death(run, "the gate", status);
	loop_advance(run);
}

static int spawn_gate(struct run *run, struct error *err)
{
	struct network *network = &run->network;
	const struct netns_listeners *listeners = &network->listeners;
	int pair[2];
	TRY(message_pair(pair, err));
	network->sockets = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	AUTO_FREE int *fds = mem_resize(NULL, listeners->count + 1, sizeof *fds);
	fds[0] = theirs;
	cJSON *settings = run->plan.egress.settings;
	json_set_count(settings, "uid", slot_id(&run->slot, LEASE_GATE));
	cJSON_AddItemReferenceToObject(settings, "redact", run->secrets.redaction);
	cJSON *described = json_set(settings, "listeners", cJSON_CreateArray());
	for (size_t i = 0; i < listeners->count; i++) {
		cJSON *entry = cJSON_CreateObject();
		json_set_count(entry, "kind", listeners->items[i].kind);
		json_set_count(entry, "port", listeners->items[i].port);
		cJSON_AddItemToArray(described, entry);
		fds[i + 1] = listeners->items[i].fd;
	}
	struct helper_spec spec = {.name = "paddock-gate",
	                           .cgroup = &run->slot.cgroup.helpers,
	                           .settings = settings,
	                           .fds = fds,
	                           .fd_count = listeners->count + 1};
	TRY(helper_start(&spec, &network->gate, err));
	TRY(watch_fd(run, network->gate.pidfd, on_gate_end, err));
	TRY(watch_fd(run, network->gate.channel, on_gate_message, err));
	return watch_fd(run, network->sockets, on_socket_wanted, err);
}

static void start_gate(struct run *run)
{
	struct error err;
	int result = spawn_gate(run, &err);
	drop_listeners(run);
	if (result < 0) {
		watch_forget(run, run->network.gate.pidfd);
		helper_signal(&run->network.gate, SIGKILL);
		helper_reap(&run->network.gate);
		loop_fail(run, err.text);
	}
}

int network_watch(struct run *run, struct error *err)
{
	for (size_t i = 0; i < run->network.listeners.count; i++)
		TRY(watch_fd(run, run->network.listeners.items[i].fd, start_gate, err));
	return 0;
}

static void on_overdue(struct run *run)
{
	run->network.overdue = true;
	helper_signal(&run->network.gate, SIGKILL);
}

static bool something_waits(const struct netns_listeners *listeners)
{
	for (size_t i = 0; i < listeners->count; i++)
		if (fd_wait(listeners->items[i].fd, POLLIN, 0) == 0)
			return true;
	return false;
}

void network_end(struct run *run, bool at_once)
{
	struct network *network = &run->network;
	if (network->cut || (network->ending && !at_once))
		return;
	network->ending = true;
	network->cut = at_once;
	if (!at_once && something_waits(&network->listeners))
		start_gate(run);
	drop_listeners(run);
	if (!network->gate.pid)
		return;
	message_post(network->gate.channel, at_once ? MESSAGE_CUT : MESSAGE_FINISH, 0, "");
	watch_arm(watch_timer(run, on_overdue), at_once ? CUT_PATIENCE_MS : FLUSH_PATIENCE_MS);
}

void network_close(struct network *network)
{
	helper_dismiss(&network->gate);
	netns_close_listeners(&network->listeners);
	fd_close(&network->sockets);
}

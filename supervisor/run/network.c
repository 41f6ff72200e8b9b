#include "supervisor/run/network.h"

#include "base/clock.h"
#include "base/fd.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/nssdb.h"
#include "supervisor/run/spending.h"
#include "supervisor/run/watch.h"
#include "supervisor/workload/trust.h"

#include <poll.h>
#include <sys/socket.h>

/* A gate that has not gone by then is killed. */
enum { CUT_TIMEOUT_MS = 500, FLUSH_TIMEOUT_MS = 3000, START_TIMEOUT_MS = 60000 };

int network_publish(struct run *run, struct error *err)
{
	JSON_EACH (ports, json_get(run->options->profile, "network.publish")) {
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

/* The recorder prints it, so that a caller who is not reading cannot hold up the supervisor. */
static void announce(struct run *run, const struct traffic_line *line)
{
	loop_record(run, traffic_kind(line), traffic_identify(line));
	if (!run->options->explain || !line->denial || line->is_background || run->prompt.fd >= 0)
		return;
	AUTO_FREE char *remedy = denial_remedy(line->denial, line->host, line->port, line->scheme);
	AUTO_FREE char *text =
		mem_format("paddock: %s is %s (%s)\n", line->host, traffic_kind(line), remedy);
	if (fd_wait(run->recorder.channel, POLLOUT, 0) == 0)
		message_post(run->recorder.channel, MESSAGE_NOTICE, 0, text);
}

static bool take_traffic(struct run *run, const struct message *message)
{
	struct traffic *traffic = &run->network.traffic;
	size_t known = traffic->count;
	if (!traffic_take(traffic, message))
		return false;
	if (traffic->count > known)
		announce(run, &traffic->lines[known]);
	return true;
}

static bool take_limit(struct run *run, const struct message *message)
{
	return (uint64_t)message->number[0] < GATE_LIMITS &&
	       (run->network.limits_hit[message->number[0]] = true);
}

static bool take_unreported(struct run *run, const struct message *message)
{
	events_count_dropped(&run->events, "api_call", (uint32_t)message->number[0]);
	return true;
}

/* What the gate may send once it is serving. */
static const struct {
	enum message_type type;
	bool (*take)(struct run *run, const struct message *message);
} takers[] = {
	{MESSAGE_TRAFFIC, take_traffic},       {MESSAGE_LIMIT, take_limit},
	{MESSAGE_CALL, spending_take},         {MESSAGE_SPENT, spending_take},
	{MESSAGE_QUESTION, approvals_take},    {MESSAGE_WITHDRAW, approvals_take},
	{MESSAGE_UNREPORTED, take_unreported},
};

void network_take_from_gate(struct run *run, const struct message *message)
{
	size_t i = 0;
	while (i < COUNT_OF(takers) && takers[i].type != message->type)
		i++;
	if (i == COUNT_OF(takers) || !takers[i].take(run, message))
		loop_fail(run, "the gate sent a malformed message");
}

static void on_gate_message(struct run *run)
{
	const struct child *gate = &run->network.gate;
	struct message message;
	for (int taken = 0; (taken < LOOP_MESSAGES_PER_TURN || !gate->pid) &&
	                    loop_next_message(run, gate, &message, NULL);
	     taken++)
		network_take_from_gate(run, &message);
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
	watch_forget(run, network->gate.pidfd);
	int status = helper_reap(&network->gate);
	on_gate_message(run);
	if (!network->ending || (status && !network->overdue))
		loop_fail_by_death(run, "the gate", status);
	loop_advance(run);
}

static int spawn_gate(struct run *run, struct error *err)
{
	struct network *network = &run->network;
	int pair[2];
	TRY(message_pair(pair, err));
	network->sockets = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	cJSON *settings = run->plan.egress.settings;
	json_set_count(settings, "uid", slot_id(&run->slot, LEASE_GATE));
	cJSON_AddItemReferenceToObject(settings, "redact", run->secrets.redaction);
	AUTO_CLOSE int vault = fd_take(&network->vault);
	json_set_flag(settings, "has_vault", vault >= 0);
	const int fds[] = {theirs, vault};
	struct helper_spec spec = {.name = "paddock-gate",
	                           .cgroup = &run->slot.cgroup.helpers,
	                           .settings = settings,
	                           .fds = fds,
	                           .fd_count = COUNT_OF(fds)};
	return helper_start(&spec, &network->gate, err);
}

static int read_authority(struct run *run, enum gate_authority which, char **pem, struct error *err)
{
	struct message message = {0};
	TRY(loop_await(run, run->network.gate.channel, clock_monotonic_ms() + START_TIMEOUT_MS,
	               err));
	int got = message_receive(run->network.gate.channel, &message, NULL, 0);
	if (!got) {
		AUTO_FREE char *death = helper_describe_death(&run->slot.cgroup, "the gate",
		                                              helper_reap(&run->network.gate));
		return error_set(err, EIO, "%s", death);
	}
	if (got < 0 || message.type != MESSAGE_AUTHORITY || message.number[0] != which)
		return error_set(err, EIO, "the gate could not start: %s",
		                 message.type == MESSAGE_FAILED ? message.text
		                                                : "its message is malformed");
	*pem = mem_strdup(message.text);
	return 0;
}

int network_establish_trust(struct run *run, struct error *err)
{
	struct plan *plan = &run->plan;
	AUTO_FREE char *for_sites = NULL;
	AUTO_FREE char *for_apis = NULL;
	if (plan->egress.inspects) {
		AUTO_FREE char *roots = NULL;
		TRY(trust_gate_roots(plan, &roots, err));
		json_set_text(json_get(plan->egress.settings, "inspected"), "roots", roots);
		TRY(spawn_gate(run, err));
		TRY(read_authority(run, GATE_FOR_SITES, &for_sites, err));
		TRY(read_authority(run, GATE_FOR_APIS, &for_apis, err));
	}
	AUTO_FREE char *for_all =
		mem_format("%s%s", plan->certificates, for_sites ? for_sites : "");
	TRY(trust_add(plan, for_all, for_apis ? for_apis : "", err));
	return nssdb_provide(run, for_all, err);
}

static int hand_over_listeners(struct run *run, struct error *err)
{
	struct network *network = &run->network;
	if (!network->gate.pid)
		TRY(spawn_gate(run, err));
	for (const struct listener *listener = network->listeners.items;
	     listener < network->listeners.items + network->listeners.count; listener++)
		if (message_send(
			    network->gate.channel,
			    &(struct message){MESSAGE_LISTENER, {listener->kind, listener->port}},
			    listener->fd) < 0)
			return error_system(err, "cannot pass a listener to the gate");
	if (run->taken_over)
		helper_tell(&network->gate, &(struct message){MESSAGE_HOLD, {true}}, -1);
	TRY(watch_fd(run, network->gate.pidfd, on_gate_end, err));
	TRY(watch_fd(run, network->gate.channel, on_gate_message, err));
	return watch_fd(run, network->sockets, on_socket_wanted, err);
}

static void start_gate(struct run *run)
{
	struct error err;
	int result = hand_over_listeners(run, &err);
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
	if (run->network.gate.pid)
		start_gate(run);
	for (size_t i = 0; i < run->network.listeners.count; i++)
		TRY(watch_fd(run, run->network.listeners.items[i].fd, start_gate, err));
	return 0;
}

static void on_overdue(struct run *run)
{
	if (run->network.gate.pid && !run->network.overdue)
		list_add(&run->remarks,
		         "the gate did not finish in time, so the last traffic may be "
		         "undelivered and uncounted");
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
	approvals_close(run);
	if (!at_once && something_waits(&network->listeners))
		start_gate(run);
	drop_listeners(run);
	if (!network->gate.pid)
		return;
	message_post(network->gate.channel, at_once ? MESSAGE_CUT : MESSAGE_FINISH, 0, "");
	watch_arm(watch_timer(run, on_overdue), at_once ? CUT_TIMEOUT_MS : FLUSH_TIMEOUT_MS);
}

void network_close(struct network *network)
{
	helper_dismiss(&network->gate);
	netns_close_listeners(&network->listeners);
	fd_close(&network->sockets);
	fd_close(&network->vault);
}

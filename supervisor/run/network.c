#include "supervisor/run/network.h"

#include "base/clock.h"
#include "base/fd.h"
#include "supervisor/run/live_rules.h"
#include "supervisor/run/renewal.h"
#include "supervisor/workload/trust.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

/* A gate that has not gone by then is killed. */
enum { CUT_TIMEOUT_MS = 500, FLUSH_TIMEOUT_MS = 3000, START_TIMEOUT_MS = 60000 };

struct network {
	const struct run_context *context;
	struct lifecycle *lifecycle;
	struct recorder *recorder;
	struct approvals *approvals;
	struct spending *spending;
	struct renewals *renewals;
	/* Until the gate has them. */
	struct listeners listeners;
	struct child gate;
	struct channel channel;
	/* Where the gate asks for sockets inside. */
	int sockets;
	char *authorities[GATE_AUTHORITIES];
	struct traffic traffic;
	struct live_rules rules;
	bool is_held;
	/* The gate has been sent GATE_OPEN, and has not replied. */
	bool is_opening;
	/* The gate has been told to end; to do so at once; and has been killed for not doing so. */
	bool is_ending, is_cut, is_overdue;
};

static void tell_gate(const struct network *network, const struct message *message)
{
	helper_tell(network->context->monitor, &network->gate, message, -1);
}

/* The recorder prints it, so that a caller who is not reading cannot hold up the front. */
static void announce(const struct network *network, const struct traffic_line *line)
{
	sink_event(network->context->sink, traffic_kind(line), traffic_identify(line));
	if (!network->context->options->explain || !line->denial || line->is_background)
		return;
	AUTO_FREE char *cause = traffic_explain(line);
	AUTO_FREE char *text =
		mem_format("paddock: %s is %s (%s)\n", line->host, traffic_kind(line), cause);
	recorder_show(network->recorder, text);
}

static bool take_authority(void *owner, const struct message *message)
{
	struct network *network = owner;
	uint64_t which = (uint64_t)message->number[0];
	if (which >= GATE_AUTHORITIES || network->authorities[which])
		return false;
	network->authorities[which] = mem_strdup(message->text);
	return true;
}

static bool take_traffic(void *owner, const struct message *message)
{
	struct network *network = owner;
	size_t known = network->traffic.count;
	if (!traffic_take(&network->traffic, message))
		return false;
	if (network->traffic.count > known)
		announce(network, &network->traffic.lines[known]);
	return true;
}

static bool take_limit(void *owner, const struct message *message)
{
	static const enum soft_limit limits[GATE_LIMITS] = {[GATE_LIMIT_CONNECTIONS] =
	                                                            LIMIT_CONNECTIONS,
	                                                    [GATE_LIMIT_NAMES] = LIMIT_NAMES,
	                                                    [GATE_LIMIT_TRANSFER] = LIMIT_TRANSFER};
	const struct network *network = owner;
	if ((uint64_t)message->number[0] >= GATE_LIMITS)
		return false;
	sink_hit_limit(network->context->sink, limits[message->number[0]]);
	return true;
}

static bool take_call(void *owner, const struct message *message)
{
	return spending_take_call(((struct network *)owner)->spending, message);
}

static bool take_spent(void *owner, const struct message *message)
{
	return spending_take_spent(((struct network *)owner)->spending, message);
}

static bool take_key_wanted(void *owner, const struct message *message)
{
	return renewals_take_wanted(((struct network *)owner)->renewals, message);
}

static bool take_key_taken(void *owner, const struct message *message)
{
	return renewals_take_taken(((struct network *)owner)->renewals, message);
}

static bool take_unreported(void *owner, const struct message *message)
{
	const struct network *network = owner;
	sink_count_dropped(network->context->sink, "api_call", (uint32_t)message->number[0]);
	return true;
}

static bool take_question(void *owner, const struct message *message)
{
	const struct network *network = owner;
	if ((uint64_t)message->number[1] >= QUESTION_KINDS)
		return false;
	approvals_ask(network->approvals, message->number[0],
	              (enum question_kind)message->number[1], message->text);
	return true;
}

static bool take_withdrawal(void *owner, const struct message *message)
{
	approvals_withdraw(((struct network *)owner)->approvals, message->number[0]);
	return true;
}

static bool take_rules(void *owner, const struct message *message)
{
	(void)message;
	return live_rules_confirm(&((struct network *)owner)->rules);
}

static bool take_opened(void *owner, const struct message *message)
{
	(void)message;
	((struct network *)owner)->is_opening = false;
	return true;
}

static const struct channel_rule gate_rules[] = {
	{GATE_OPEN, take_opened, PHASES_SUPERVISED, .times = 1},
	{GATE_RULES, take_rules, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{GATE_AUTHORITY, take_authority, PHASE_PREPARING, .times = GATE_AUTHORITIES},
	{GATE_TRAFFIC, take_traffic, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{GATE_LIMIT, take_limit, PHASES_SUPERVISED, .times = GATE_LIMITS},
	{GATE_CALL, take_call, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{GATE_SPENT, take_spent, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{GATE_KEY_WANTED, take_key_wanted, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{GATE_KEY_TAKEN, take_key_taken, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{GATE_UNREPORTED, take_unreported, PHASES_SUPERVISED, .times = 1},
	{GATE_QUESTION, take_question, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{GATE_WITHDRAW, take_withdrawal, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{0},
};

static int send_socket(const struct network *network, const struct message *request)
{
	struct sandbox *sandbox = lifecycle_sandbox(network->lifecycle);
	AUTO_CLOSE int fd = -1;
	int family = request->number[0] == AF_INET6 ? AF_INET6 : AF_INET;
	if (sandbox && network->context->settings->network.publish.count)
		fd = sandbox->ops->connect(sandbox, family, &(struct error){0});
	return message_send(network->sockets, &(struct message){GATE_SOCKET}, fd);
}

static void on_socket_wanted(void *owner, int sockets)
{
	const struct network *network = owner;
	struct message request;
	int got = message_receive(sockets, &request, NULL, MSG_DONTWAIT);
	if (got == -EAGAIN || (got > 0 && send_socket(network, &request) == 0))
		return;
	loop_forget(network->context->loop, sockets);
	/* The gate would wait for that reply for ever. */
	if (got)
		helper_signal(network->context->monitor, &network->gate, SIGKILL);
}

static struct child_end reap_gate(struct network *network)
{
	loop_forget(network->context->loop, network->gate.pidfd);
	loop_forget(network->context->loop, network->gate.channel);
	return helper_reap(network->context->monitor, &network->gate);
}

static void on_gate_end(void *owner, int pidfd)
{
	(void)pidfd;
	struct network *network = owner;
	struct child_end end = reap_gate(network);
	channel_serve(&network->channel, network->gate.channel, SIZE_MAX);
	if (!network->is_ending || (end.status && !network->is_overdue))
		sink_fail_by_death(network->context->sink, "the gate", end);
}

static int spawn_gate(struct network *network, int vault, struct error *err)
{
	const struct run_context *context = network->context;
	AUTO_JSON cJSON *settings = cJSON_Duplicate(context->plan->egress.settings, true);
	AUTO_FREE char *roots = NULL;
	if (context->plan->egress.inspects) {
		TRY(trust_gate_roots(context->plan, &roots, err));
		json_set_text(json_get(settings, "inspected"), "roots", roots);
	}
	bool is_closed = !sink_is_taken(context->sink);
	json_set_flag(settings, "is_closed", is_closed);
	json_set(settings, "network",
	         is_closed ? cJSON_CreateObject() : cJSON_Duplicate(network->rules.current, true));
	cJSON_AddItemReferenceToObject(settings, "redact", context->redaction);
	json_set_flag(settings, "has_vault", vault >= 0);
	int pair[2];
	TRY(message_pair(pair, err));
	network->sockets = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	const int fds[] = {theirs, vault};
	struct helper_spec spec = {.start = MONITOR_START_GATE,
	                           .settings = settings,
	                           .fds = fds,
	                           .fd_count = COUNT_OF(fds)};
	return helper_start(context->monitor, &spec, &network->gate, err);
}

static int await_authority(struct network *network, struct error *err)
{
	const struct run_context *context = network->context;
	int channel = network->gate.channel;
	TRY(sink_await(context->sink, context->loop, channel,
	               clock_monotonic_ms() + START_TIMEOUT_MS, err));
	int got = channel_receive(&network->channel, channel, err);
	if (got)
		return got < 0 && got != -EAGAIN ? error_context(err, "the gate could not start")
		                                 : 0;
	AUTO_FREE char *death = child_describe_end("the gate", reap_gate(network));
	return error_set(err, EIO, "%s", death);
}

int network_start_early(struct network *network, int vault, struct error *err)
{
	bool inspects = network->context->plan->egress.inspects;
	if (inspects || vault >= 0)
		TRY(spawn_gate(network, vault, err));
	while (inspects &&
	       !(network->authorities[GATE_FOR_SITES] && network->authorities[GATE_FOR_APIS]))
		TRY(await_authority(network, err));
	return 0;
}

const char *network_authority(const struct network *network, enum gate_authority which)
{
	return network->authorities[which] ? network->authorities[which] : "";
}

static void drop_listeners(struct network *network)
{
	EACH (listener, network->listeners)
		loop_forget(network->context->loop, listener->fd);
	EACH (listener, network->listeners)
		fd_close(&listener->fd);
	mem_release(&network->listeners.items);
	network->listeners.count = 0;
}

static int hand_over_listeners(struct network *network, struct error *err)
{
	struct loop *loop = network->context->loop;
	if (!network->gate.pid)
		TRY(spawn_gate(network, -1, err));
	EACH (listener, network->listeners) {
		struct message message = {GATE_LISTENER, {listener->kind, listener->port}};
		if (message_send(network->gate.channel, &message, listener->fd) < 0)
			return error_system(err, "cannot pass a listener to the gate");
	}
	if (network->is_held)
		tell_gate(network, &(struct message){GATE_HOLD, {true}});
	TRY(loop_watch(loop, network->gate.pidfd, on_gate_end, network, err));
	TRY(channel_watch(&network->channel, loop, network->gate.channel, err));
	return loop_watch(loop, network->sockets, on_socket_wanted, network, err);
}

static void start_serving(struct network *network)
{
	struct error err;
	int result = hand_over_listeners(network, &err);
	drop_listeners(network);
	if (result < 0) {
		reap_gate(network);
		sink_fail(network->context->sink, err.text);
	}
}

static void on_first_connection(void *owner, int listener)
{
	(void)listener;
	start_serving(owner);
}

int network_watch(struct network *network, struct error *err)
{
	if (network->gate.pid ||
	    (network->listeners.count && !sink_is_taken(network->context->sink)))
		start_serving(network);
	EACH (listener, network->listeners)
		TRY(loop_watch(network->context->loop, listener->fd, on_first_connection, network,
		               err));
	return 0;
}

static void on_overdue(void *owner)
{
	struct network *network = owner;
	if (network->gate.pid && !network->is_overdue)
		sink_remark(network->context->sink,
		            "the gate did not finish in time, so the last traffic may be "
		            "undelivered and uncounted");
	network->is_overdue = true;
	helper_signal(network->context->monitor, &network->gate, SIGKILL);
}

static bool something_waits(const struct listeners *listeners)
{
	EACH (listener, *listeners)
		if (fd_wait(listener->fd, POLLIN, 0) == 0)
			return true;
	return false;
}

void network_end(struct network *network, bool at_once)
{
	if (network->is_cut || (network->is_ending && !at_once))
		return;
	network->is_ending = true;
	network->is_cut = at_once;
	approvals_close(network->approvals);
	if (!at_once && something_waits(&network->listeners))
		start_serving(network);
	drop_listeners(network);
	if (!network->gate.pid)
		return;
	message_post(network->gate.channel, at_once ? GATE_CUT : GATE_FINISH, 0, "");
	timer_start(timer_new(network->context->loop, on_overdue, network),
	            at_once ? CUT_TIMEOUT_MS : FLUSH_TIMEOUT_MS);
}

int network_publish(struct network *network, struct error *err)
{
	struct sink *sink = network->context->sink;
	EACH (ports, network->context->settings->network.publish) {
		uint16_t inner = (uint16_t)ports->port;
		uint16_t wanted = ports->host_port.given ? (uint16_t)ports->host_port.value : inner;
		uint16_t outer = wanted;
		TRY(listeners_add(&network->listeners, listeners_open_published(&outer, err),
		                  LISTENER_PUBLISHED, inner));
		cJSON *entry = cJSON_CreateObject();
		json_set_count(entry, "host_port", outer);
		json_set_count(entry, "port", inner);
		cJSON_AddItemToArray(json_get(sink_result(sink), "network.published"), entry);
		if (!wanted)
			sink_note(sink, "port %u is published at 127.0.0.1:%u", inner, outer);
	}
	return 0;
}

int network_open(struct network *network, int vault, struct error *err)
{
	static const char *const renewed[] = {"network", "budget", "transfer", NULL};
	const struct run_context *context = network->context;
	struct egress egress = {0};
	int result = egress_plan_gate(&egress, context->settings,
	                              json_get(context->plan->egress.settings, "apis"), err);
	AUTO_JSON cJSON *planned = egress.settings;
	TRY(result);
	live_rules_reset(&network->rules, &egress);
	if (!network->gate.pid)
		return 0;
	AUTO_JSON cJSON *settings = json_pick(planned, renewed);
	cJSON_AddItemReferenceToObject(settings, "redact", context->redaction);
	AUTO_CLOSE int file = json_to_fd(settings);
	int channel = network->gate.channel;
	if (file < 0 ||
	    (vault >= 0 && message_send(channel, &(struct message){GATE_KEYS}, vault) < 0) ||
	    message_send(channel, &(struct message){GATE_OPEN}, file) < 0)
		return error_system(err, "cannot pass the rules to the gate");
	network->is_opening = true;
	return 0;
}

bool network_is_opening(const struct network *network)
{
	return network->is_opening;
}

int network_change(struct network *network, const cJSON *change, bool only_narrows, int *client,
                   struct error *err)
{
	return live_rules_change(&network->rules, change, only_narrows, client, err);
}

cJSON *network_widest_rules(const struct network *network)
{
	AUTO_LIST struct list reached = traffic_rules(&network->traffic);
	return live_rules_widest(&network->rules, &reached);
}

void network_hold(struct network *network, bool held)
{
	network->is_held = held;
	tell_gate(network, &(struct message){GATE_HOLD, {held}});
}

static void pass_answer(void *owner, int64_t number, bool approved)
{
	tell_gate(owner, &(struct message){GATE_ANSWER, {number, approved}});
}

struct network *network_new(const struct run_context *context, struct lifecycle *lifecycle,
                            struct recorder *recorder)
{
	struct network *network = mem_alloc(sizeof *network);
	*network = (struct network){
		.context = context,
		.lifecycle = lifecycle,
		.recorder = recorder,
		.approvals = approvals_new(context, recorder, pass_answer, network),
		.spending = spending_new(context),
		.renewals = renewals_new(context, &network->gate),
		.gate = CHILD_NONE,
		.rules = {.context = context, .gate = &network->gate},
		.channel = channel_make("the gate", gate_rules, network, context->sink),
		.sockets = -1};
	live_rules_reset(&network->rules, &context->plan->egress);
	if (context->plan->browser)
		network->traffic.browser_task = egress_task_text(context->settings);
	return network;
}

void network_free(struct network **freed)
{
	struct network *network = *freed;
	if (!network)
		return;
	approvals_free(&network->approvals);
	renewals_free(&network->renewals);
	reap_gate(network);
	child_close(&network->gate);
	drop_listeners(network);
	loop_forget(network->context->loop, network->sockets);
	fd_close(&network->sockets);
	for (size_t i = 0; i < COUNT_OF(network->authorities); i++)
		mem_release(&network->authorities[i]);
	live_rules_free(&network->rules);
	traffic_free(&network->traffic);
	spending_free(&network->spending);
	mem_release(freed);
}

bool network_has_gate(const struct network *network)
{
	return network->gate.pid;
}

struct listeners *network_listeners(struct network *network)
{
	return &network->listeners;
}

struct approvals *network_approvals(const struct network *network)
{
	return network->approvals;
}

const struct spending *network_spending(const struct network *network)
{
	return network->spending;
}

const struct traffic *network_traffic(const struct network *network)
{
	return &network->traffic;
}

struct channel *network_channel(struct network *network)
{
	return &network->channel;
}

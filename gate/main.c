#include "base/digest.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/units.h"
#include "gate/admission.h"
#include "gate/listen.h"
#include "gate/routes.h"
#include "helpers/common/confine.h"
#include "helpers/common/report.h"
#include "policy/rules/url.h"

#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* A connection has two sockets, and at worst a pipe each way. */
enum { FDS_PER_CONNECTION = 6, OTHER_FDS = 512, FLUSH_MS = 1000 };

static const struct permit permits[] = {
	PERMIT_IF(socket, 0, AF_INET),
	PERMIT_IF(socket, 0, AF_INET6),
	PERMIT_IF(ioctl, 1, FIONBIO),
	PERMIT(accept4),
	PERMIT(connect),
	PERMIT(shutdown),
	PERMIT(getsockname),
	PERMIT(getpeername),
	PERMIT(getsockopt),
	PERMIT(setsockopt),
	PERMIT(sendto),
	PERMIT(recvfrom),
	PERMIT(writev),
	PERMIT(pipe2),
	PERMIT(splice),
	PERMIT(fcntl),
	PERMIT(epoll_ctl),
	PERMIT(epoll_wait),
	PERMIT(epoll_pwait),
};

struct program {
	struct gate gate;
	uv_timer_t flush_timer;
	uv_check_t after_turn;
	/* What GATE_KEYS has brought, or -1. */
	int vault;
};

static unsigned raise_descriptor_limit(void)
{
	const rlim_t wanted = GATE_MAX_CONNECTIONS * FDS_PER_CONNECTION + OTHER_FDS;
	struct rlimit limit = {wanted, wanted};
	if (setrlimit(RLIMIT_NOFILE, &limit) < 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	return limit.rlim_cur > OTHER_FDS
	               ? (unsigned)(limit.rlim_cur - OTHER_FDS) / FDS_PER_CONNECTION
	               : 1;
}

static void read_upstream_proxy(struct gate *gate)
{
	struct url url;
	if (url_parse(json_text(gate->settings, "network.upstream_proxy.url", ""), &url))
		gate->upstream_proxy = url.target;
	const char *credentials = json_text(gate->settings, "proxy_credentials", "");
	AUTO_FREE char *encoded = digest_base64(credentials, strlen(credentials));
	mem_release(&gate->proxy_authorization);
	gate->proxy_authorization =
		*credentials ? mem_format("Proxy-Authorization: Basic %s\r\n", encoded)
			     : mem_strdup("");
}

/* Puts each key in its API's entry as "secret", and the proxy's among the values that are redacted.
 */
static int read_vault(int vault, cJSON *settings, struct error *err)
{
	AUTO_CLOSE int fd = vault;
	AUTO_BUFFER struct buffer text = {0};
	if (fd_read_all(fd, 16 * MIB, &text) < 0)
		return error_system(err, "the gate cannot read its keys");
	AUTO_LIST struct list lines = list_split(buffer_text(&text), "\n");
	for (size_t i = 0; i < lines.count; i++) {
		AUTO_JSON cJSON *entry = NULL;
		TRY(json_parse(lines.items[i], &entry, err));
		const char *name = json_first(entry)->string,
			   *value = json_first(entry)->valuestring;
		if (strcmp(name, GATE_VAULT_PROXY) == 0) {
			json_set_text(settings, "proxy_credentials", value);
			cJSON_AddItemToArray(json_get(settings, "redact.values"),
			                     json_new_text(value));
		} else {
			int place = (int)strtol(name, NULL, 10);
			json_set_text(cJSON_GetArrayItem(json_get(settings, "apis"), place),
			              "secret", value);
		}
	}
	return 0;
}

/* `vault` may be -1. */
static int follow_settings(struct gate *gate, int vault, struct error *err)
{
	if (vault >= 0)
		TRY(read_vault(vault, gate->settings, err));
	gate->ledger.allowance.left = json_count(gate->settings, "transfer");
	ruleset_free(&gate->rules);
	gate->rules = (struct ruleset){0};
	TRY(ruleset_load(&gate->rules, json_get(gate->settings, "network"), err));
	read_upstream_proxy(gate);
	return apis_open(&gate->apis, gate->settings, &gate->ledger.redactor, err);
}

static int open_gate(struct gate *gate, int file, int vault, struct error *err)
{
	AUTO_JSON cJSON *settings = NULL;
	TRY(confine_read_json(file, &settings, err));
	JSON_EACH (setting, settings)
		json_set(gate->settings, setting->string, cJSON_Duplicate(setting, true));
	TRY(follow_settings(gate, vault, err));
	gate->is_closed = gate->questions.are_refused = false;
	return report_message(&(struct message){GATE_OPEN});
}

static int start(struct gate *gate, char **argv, struct error *err)
{
	gate->max_connections = raise_descriptor_limit();
	TRY(confine_refuse_io_uring(err));
	if ((errno = -uv_loop_init(&gate->loop)))
		return error_system(err, "the gate cannot start its loop");
	gate->tasks.loop = &gate->loop;
	gate->tunnels = TUNNELS_NONE;
	TRY(gate->routes = routes_open(err));
	TRY(resolver_open(&gate->resolver, &gate->loop, err));
	TRY(confine_self(argv, permits, COUNT_OF(permits), &gate->settings, err));
	gate->is_closed = gate->questions.are_refused = json_flag(gate->settings, "is_closed");
	TRY(follow_settings(gate, json_flag(gate->settings, "has_vault") ? GATE_VAULT : -1, err));
	return tls_open(&gate->tls, gate->settings, err);
}

static _Noreturn void leave(struct gate *gate, bool cut)
{
	if (cut)
		socket_reset_all(&gate->loop);
	apis_close(&gate->apis);
	ledger_close(&gate->ledger);
	_exit(0);
}

static void on_flush_over(uv_timer_t *timer)
{
	leave(timer->loop->data, true);
}

static void after_turn(uv_check_t *check)
{
	struct program *program = check->loop->data;
	struct gate *gate = &program->gate;
	if (gate->ledger.allowance.exceeded)
		ledger_hit_limit(&gate->ledger, GATE_LIMIT_TRANSFER);
	if (uv_is_active((uv_handle_t *)&program->flush_timer) && !gate->handled &&
	    !gate->tunnels.sending)
		leave(gate, false);
}

static void change_rules(struct gate *gate, int file)
{
	struct error err;
	cJSON *network = NULL;
	if (confine_read_json(file, &network, &err) == 0 &&
	    admission_change_rules(gate, network, &err) == 0) {
		report_message(&(struct message){GATE_RULES});
		return;
	}
	socket_reset_all(&gate->loop);
	message_fail(HELPER_CHANNEL, &err);
}

/* What a payload sent just before it exited still gets through. */
static void on_message(struct socket *channel, int events)
{
	(void)events;
	struct program *program = channel->owner;
	struct error err;
	struct message message;
	struct gate *gate = &program->gate;
	int fd = -1;
	if (message_receive(HELPER_CHANNEL, &message, &fd, 0) <= 0 || message.type == GATE_CUT)
		leave(gate, true);
	if (message.type == GATE_LISTENER)
		listen_add(gate, fd, (enum listener_kind)message.number[0],
		           (uint16_t)message.number[1]);
	else if (message.type == GATE_ANSWER)
		questions_answer(&gate->questions, message.number[0], message.number[1]);
	else if (message.type == GATE_RULES)
		change_rules(gate, fd);
	else if (message.type == GATE_HOLD)
		apis_hold(&gate->apis, message.number[0]);
	else if (message.type == GATE_KEY)
		apis_take_key(&gate->apis, (uint64_t)message.number[0], fd);
	else if (message.type == GATE_KEYS)
		program->vault = fd;
	else if (message.type == GATE_OPEN &&
	         open_gate(gate, fd, fd_take(&program->vault), &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	else if (message.type == GATE_FINISH)
		uv_timer_start(&program->flush_timer, on_flush_over, FLUSH_MS, 0);
}

int main(int argc, char **argv)
{
	(void)argc;
	struct error err;
	struct program program = {.vault = -1};
	uv_loop_t *loop = &program.gate.loop;
	if (start(&program.gate, argv, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	loop->data = &program;
	uv_timer_init(loop, &program.flush_timer);
	uv_check_init(loop, &program.after_turn);
	uv_check_start(&program.after_turn, after_turn);
	socket_want(mem_check(socket_adopt(loop, HELPER_CHANNEL)), UV_READABLE, on_message,
	            &program);
	return uv_run(loop, UV_RUN_DEFAULT);
}

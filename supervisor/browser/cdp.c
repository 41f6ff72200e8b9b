#include "supervisor/browser/cdp.h"

#include "base/fd.h"
#include "policy/login.h"
#include "protocol/relay.h"
#include "supervisor/browser/porter.h"
#include "supervisor/caller/caller.h"
#include "supervisor/workload/browser.h"

#include <nettle/base16.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define CLIENT "a CDP client"

enum { TOKEN_BYTES = 16 };

struct cdp {
	const struct run_context *context;
	struct cdp_parts parts;
	char *url;
	int listener, requests;
	struct child porter, relay;
	struct channel channel;
	struct service browser;
	/* The pieces of the login that have come so far. */
	struct buffer login;
	struct timer *finishing;
	bool is_started, is_ready, is_finishing;
};

static bool take_ready(void *owner, const struct message *message)
{
	(void)message;
	((struct cdp *)owner)->is_ready = true;
	return true;
}

static bool take_use(void *owner, const struct message *message)
{
	(void)message;
	sink_note_use(((struct cdp *)owner)->context->sink, 0);
	return true;
}

/* A state that is too large is cut, and so is refused as malformed. */
static bool take_login(void *owner, const struct message *message)
{
	struct cdp *cdp = owner;
	if (!cdp->parts.login)
		return false;
	if (cdp->login.length <= LOGIN_MAX_SIZE)
		buffer_add_text(&cdp->login, message->text);
	if (message->number[0]) {
		login_take_from_browser(cdp->parts.login, buffer_text(&cdp->login));
		buffer_free(&cdp->login);
	}
	return true;
}

static bool take_remark(void *owner, const struct message *message)
{
	struct sink *sink = ((struct cdp *)owner)->context->sink;
	AUTO_FREE char *clean = sink_redact(sink, message->text);
	sink_warn(sink, "%.600s", clean);
	return true;
}

/* The relay cannot start a browser in a sandbox that is ending, which is no fault. */
static bool take_failure(void *owner, const struct message *message)
{
	struct cdp *cdp = owner;
	if (!cdp->is_finishing && !lifecycle_is_ending(cdp->parts.lifecycle))
		sink_fail(cdp->context->sink, message->text);
	cdp->is_finishing = true;
	return true;
}

static const struct channel_rule relay_rules[] = {
	{RELAY_READY, take_ready, PHASES_SUPERVISED, .times = 2},
	{RELAY_USED, take_use, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{RELAY_LOGIN, take_login, PHASES_SUPERVISED, .times = CHANNEL_ANY_NUMBER},
	{RELAY_REMARK, take_remark, PHASES_SUPERVISED, .times = RELAY_MAX_REMARKS},
	{MESSAGE_FAILED, take_failure, PHASES_SUPERVISED, .times = 1},
	{0},
};

static int start_browser(struct cdp *cdp, struct error *err)
{
	const struct run_context *context = cdp->context;
	AUTO_LIST struct list command =
		browser_cdp_command(context->plan, context->settings->display);
	if (cdp->browser.session)
		session_kill(cdp->browser.session);
	return sessions_start_service(cdp->parts.sessions, &command, &cdp->browser, err);
}

static int make_socket(struct cdp *cdp, struct sandbox *sandbox, struct error *err)
{
	if (cdp->browser.session)
		return sandbox->ops->connect(sandbox, AF_INET, err);
	error_fill(err, ECHILD, "%s", cdp->browser.failure.text);
	return cdp->context->options->is_open
	               ? error_remedy(err, "`paddock logs %s` has what it printed",
	                              cdp->context->id)
	               : -ECHILD;
}

static int start_copy(struct cdp *cdp, struct message *request, struct error *err)
{
	bool is_upload = request->type == RELAY_UPLOAD;
	char *name = request->text;
	const char *guid = is_upload ? "" : strsep(&name, "/");
	if (!name || strchr(name, '/'))
		return error_invalid(err, "the CDP relay sent a malformed message");
	AUTO_FREE char *path =
		is_upload ? mem_format(ROOT_UPLOADS "/%lu", request->number[0])
			  : mem_format(RELAY_INCOMING "%lu/%s", request->number[0], guid);
	struct copy_request copy = {.task = is_upload ? TASK_COPY_IN : TASK_COPY_OUT,
	                            .path = path,
	                            .name = name,
	                            .makes_folder = is_upload,
	                            .needs_rule = cdp->context->options->base,
	                            .by = CLIENT};
	return copies_start(cdp->parts.copies, &copy, err);
}

/* Stores the descriptor that the reply carries, if it has one. */
static int serve_request(struct cdp *cdp, struct message *request, int *fd, struct error *err)
{
	struct sandbox *sandbox = lifecycle_sandbox(cdp->parts.lifecycle);
	if (!sandbox || (request->type == RELAY_START_BROWSER && cdp->is_finishing))
		return error_set(err, ESRCH, "the run is ending");
	if (request->type == RELAY_START_BROWSER)
		return start_browser(cdp, err);
	if (request->type == RELAY_SOCKET)
		return *fd = make_socket(cdp, sandbox, err);
	if (request->type == RELAY_UPLOAD || request->type == RELAY_DOWNLOAD)
		return *fd = start_copy(cdp, request, err);
	return error_invalid(err, "the CDP relay sent a malformed message");
}

static int answer_request(struct cdp *cdp, struct message *request)
{
	struct error err;
	AUTO_CLOSE int fd = -1;
	return serve_request(cdp, request, &fd, &err) < 0
	               ? message_post(cdp->requests, MESSAGE_FAILED, 0, err.text)
	               : message_send(cdp->requests, &(struct message){request->type}, fd);
}

static void on_request(void *owner, int requests)
{
	struct cdp *cdp = owner;
	struct message request;
	int got = message_receive(requests, &request, NULL, MSG_DONTWAIT);
	if (got == -EAGAIN || (got > 0 && answer_request(cdp, &request) == 0))
		return;
	loop_forget(cdp->context->loop, requests);
	/* The relay would wait for that reply for ever. */
	if (got)
		helper_signal(cdp->context->monitor, &cdp->relay, SIGKILL);
}

static struct child_end reap_relay(struct cdp *cdp)
{
	struct loop *loop = cdp->context->loop;
	timer_stop(cdp->finishing);
	loop_forget(loop, cdp->relay.pidfd);
	loop_forget(loop, cdp->relay.channel);
	loop_forget(loop, cdp->requests);
	return helper_reap(cdp->context->monitor, &cdp->relay);
}

/* Chromium takes its time over SIGTERM, and has nothing left to save. */
static void on_relay_end(void *owner, int pidfd)
{
	(void)pidfd;
	struct cdp *cdp = owner;
	struct child_end end = reap_relay(cdp);
	channel_serve(&cdp->channel, cdp->relay.channel, SIZE_MAX);
	if (!cdp->is_finishing)
		sink_fail_by_death(cdp->context->sink, "the CDP relay", end);
	else if (end.status && cdp->is_ready)
		sink_warn(cdp->context->sink, "the CDP relay did not finish, so a download under "
		                              "way or the last of the login may be lost");
	if (cdp->browser.session)
		session_kill(cdp->browser.session);
}

static void on_overdue(void *owner)
{
	struct cdp *cdp = owner;
	helper_signal(cdp->context->monitor, &cdp->relay, SIGKILL);
}

struct cdp *cdp_new(const struct run_context *context, const struct cdp_parts *parts)
{
	struct cdp *cdp = mem_alloc(sizeof *cdp);
	*cdp = (struct cdp){.context = context,
	                    .parts = *parts,
	                    .listener = -1,
	                    .requests = -1,
	                    .porter = CHILD_NONE,
	                    .relay = CHILD_NONE,
	                    .channel =
	                            channel_make("the CDP relay", relay_rules, cdp, context->sink),
	                    .browser.name = "the browser",
	                    .finishing = timer_new(context->loop, on_overdue, cdp)};
	return cdp;
}

void cdp_free(struct cdp **freed)
{
	struct cdp *cdp = *freed;
	if (!cdp)
		return;
	reap_relay(cdp);
	child_close(&cdp->relay);
	porter_end(&cdp->porter);
	fd_close(&cdp->listener);
	fd_close(&cdp->requests);
	buffer_free(&cdp->login);
	mem_release(&cdp->url);
	mem_release(freed);
}

int cdp_prepare(struct cdp *cdp, struct error *err)
{
	const struct run_options *options = cdp->context->options;
	uint16_t port = 0;
	uint8_t random[TOKEN_BYTES];
	char token[2 * TOKEN_BYTES + 1] = "";
	if (!cdp->context->settings->cdp)
		return 0;
	TRY(cdp->listener = listeners_open_published(&port, err));
	arc4random_buf(random, sizeof random);
	base16_encode_update(token, sizeof random, random);
	cdp->url = mem_format("ws://127.0.0.1:%u/%s", port, token);
	if (!options->is_open)
		sink_note(cdp->context->sink, "the browser's CDP address is %s", cdp->url);
	return porter_start(options->submitter ? *options->submitter : caller_owner(), &cdp->porter,
	                    err);
}

const char *cdp_url(const struct cdp *cdp)
{
	return cdp->url;
}

int cdp_start(struct cdp *cdp, struct error *err)
{
	const struct run_context *context = cdp->context;
	if (!cdp->url || cdp->is_started)
		return 0;
	cdp->is_started = true;
	AUTO_JSON cJSON *settings = cJSON_CreateObject();
	json_set_text(settings, "url", cdp->url);
	json_set_count(settings, "max_delivered", context->settings->limits.transfer);
	json_set_flag(settings, "is_recorded", context->plan->camera);
	if (cdp->parts.login)
		json_set(settings, "login", cJSON_Duplicate(login_given(cdp->parts.login), true));
	int pair[2];
	TRY(message_pair(pair, err));
	cdp->requests = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	const int fds[] = {theirs, cdp->listener, cdp->porter.channel};
	struct helper_spec spec = {.start = MONITOR_START_RELAY,
	                           .settings = settings,
	                           .fds = fds,
	                           .fd_count = COUNT_OF(fds)};
	TRY(helper_start(context->monitor, &spec, &cdp->relay, err));
	fd_close(&cdp->listener);
	fd_close(&cdp->porter.channel);
	TRY(loop_watch(context->loop, cdp->relay.pidfd, on_relay_end, cdp, err));
	TRY(channel_watch(&cdp->channel, context->loop, cdp->relay.channel, err));
	return loop_watch(context->loop, cdp->requests, on_request, cdp, err);
}

int cdp_take(struct cdp *cdp, struct login *login, struct error *err)
{
	if (!cdp->url)
		return 0;
	struct message taken = {RELAY_TAKEN, {(int64_t)cdp->context->settings->limits.transfer}};
	AUTO_CLOSE int file = login ? json_to_fd(login_given(login)) : -1;
	if ((login && file < 0) || message_send(cdp->relay.channel, &taken, file) < 0)
		return error_system(err, "cannot tell the CDP relay of the take");
	cdp->parts.login = login;
	cdp->is_ready = false;
	return 0;
}

bool cdp_is_starting(const struct cdp *cdp)
{
	return cdp->url && !cdp->is_ready;
}

void cdp_finish(struct cdp *cdp, uint64_t timeout_ms)
{
	if (!cdp->relay.pid)
		return;
	if (!cdp->is_finishing)
		helper_tell(cdp->context->monitor, &cdp->relay, &(struct message){RELAY_FINISH},
		            -1);
	cdp->is_finishing = true;
	timer_stop(cdp->finishing);
	timer_start(cdp->finishing, cdp->is_ready ? timeout_ms : 0);
}

bool cdp_has_relay(const struct cdp *cdp)
{
	return cdp->relay.pid;
}

void cdp_end(struct cdp *cdp)
{
	if (!cdp->relay.pid)
		return;
	cdp->is_finishing = true;
	reap_relay(cdp);
	channel_serve(&cdp->channel, cdp->relay.channel, SIZE_MAX);
}

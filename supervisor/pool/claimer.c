#include "supervisor/pool/claimer.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/json_pack.h"
#include "base/path.h"
#include "base/units.h"
#include "protocol/connection.h"
#include "supervisor/control/stop_triggers.h"
#include "supervisor/pool/take.h"
#include "supervisor/record/parser.h"
#include "supervisor/run/vault.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_ANSWER_BYTES (512 * MIB)

enum { MAX_REQUEST_BYTES = 4 * MIB, EXIT_DELAY_MS = 20 };

struct claimer {
	struct claimer_spec spec;
	int front, monitor;
};

/* What the front is told, besides the members of the claim. */
struct answer {
	struct error outcome;
	struct ending ending;
	bool is_stopped_with_all;
	cJSON *result;
	char *id;
	cJSON *profile;
	struct list notes;
};

static void free_answer(struct answer *answer)
{
	json_release(&answer->result);
	mem_release(&answer->id);
	json_release(&answer->profile);
	list_free(&answer->notes);
}

static void pack_answer(struct pack *pack, struct answer *answer, struct claim *claim)
{
	pack_outcome(pack, &answer->outcome);
	PACK(pack, answer->ending);
	pack_flag(pack, &answer->is_stopped_with_all);
	json_pack(pack, &answer->result);
	pack_text(pack, &answer->id);
	pack_flag(pack, &claim->record.begun);
	if (!claim->record.begun)
		return;
	json_pack(pack, &claim->refusal);
	json_pack(pack, &answer->profile);
	pack_list(pack, &answer->notes);
	pack_text(pack, &claim->record.path);
	pack_fd(pack, &claim->record.dir);
	json_pack(pack, &claim->shown_profile);
	json_pack(pack, &claim->secrets.redaction);
	pack_list(pack, &claim->context->late_variables);
	pack_fd(pack, &claim->vault);
	login_pack(pack, &claim->login, claim->context, &claim->secrets);
}

static bool needs_descriptor(const struct claimer *claimer, int fd)
{
	const struct claimer_spec *spec = &claimer->spec;
	const int kept[] = {STDERR_FILENO,
	                    claimer->front,
	                    claimer->monitor,
	                    spec->from_connector,
	                    spec->slot->lease.fd,
	                    spec->claim->record.waiting.dir,
	                    spec->places[SCRATCH_LOGIN],
	                    spec->places[SCRATCH_TAKEN]};
	bool is_needed = false;
	for (size_t i = 0; i < COUNT_OF(kept); i++)
		is_needed |= fd == kept[i];
	return is_needed;
}

/* Others wait for the front's descriptors to close. Their numbers stay taken, because libuv closes
 * two of those after each fork. */
static int drop_descriptors(const struct claimer *claimer, struct error *err)
{
	AUTO_LIST struct list names = {0};
	AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	int errors = claimer->spec.errors >= 0 ? claimer->spec.errors : nothing;
	bool has_failed = nothing < 0 || dup2(errors, STDERR_FILENO) < 0 ||
	                  file_list(AT_FDCWD, "/proc/self/fd", &names) < 0;
	EACH (name, names) {
		int fd = (int)strtol(*name, NULL, 10);
		if (fd != nothing && !needs_descriptor(claimer, fd))
			has_failed |= dup3(nothing, fd, fd > STDERR_FILENO ? O_CLOEXEC : 0) < 0;
	}
	return has_failed ? error_system(err, "the claimer cannot close its descriptors") : 0;
}

/* This ends the wait for a key command. */
static void on_front_gone(void *owner, int front)
{
	const struct run_context *context = owner;
	loop_forget(context->loop, front);
	sink_stop(context->sink, REASON_STOPPED, "stopped while it was being taken");
}

static int prepare(const struct claimer *claimer, struct error *err)
{
	struct run_context *context = claimer->spec.claim->context;
	prctl(PR_SET_NAME, "paddock-claimer", 0, 0, 0);
	context->loop = NULL;
	TRY(drop_descriptors(claimer, err));
	TRY(loop_open(&context->loop, err));
	return take_rehearse(err);
}

static int read_request(const struct claimer *claimer, struct error *err)
{
	struct message message;
	AUTO_CLOSE int file = -1;
	AUTO_BUFFER struct buffer text = {0};
	if (message_receive(claimer->spec.from_connector, &message, &file, MSG_DONTWAIT) <= 0 ||
	    message.type != CONNECTION_TAKE || fd_read_all(file, MAX_REQUEST_BYTES, &text) < 0)
		return error_set(err, EIO, "the claimer cannot read the taker's request");
	return take_apply(&text, claimer->spec.claim, err);
}

/* The payload is frozen, and the folder is root's. */
static int provide_secrets(const struct claim *claim, int place, struct error *err)
{
	AUTO_BUFFER struct buffer variables = {0};
	EACH (variable, claim->context->late_variables)
		buffer_add(&variables, *variable, strlen(*variable) + 1);
	bool has_failed =
		file_create(place, TAKEN_VARIABLES, 0644, variables.data, variables.length) < 0 ||
		(json_first(claim->secrets.files) && mkdirat(place, TAKEN_SECRETS, 0755) < 0);
	JSON_EACH (file, claim->secrets.files) {
		AUTO_FREE char *path = path_join(TAKEN_SECRETS, file->string);
		has_failed = has_failed || file_create(place, path, 0644, file->valuestring,
		                                       strlen(file->valuestring)) < 0;
	}
	return has_failed ? error_system(err, "cannot put the secrets in " ROOT_TAKEN) : 0;
}

/* The lease has the record's name before the record exists, so a sweep would find that. */
static int begin_record(const struct claimer *claimer, bool checks_mark, struct error *err)
{
	struct claim *claim = claimer->spec.claim;
	TRY(slot_rename(claimer->spec.slot, path_name(claim->record.path), claim->result, err));
	if (checks_mark)
		TRY(stop_triggers_check_mark(claim->context, err));
	return claim_record(claim, err);
}

static int take(const struct claimer *claimer, struct error *err)
{
	struct claim *claim = claimer->spec.claim;
	struct run_context *context = claim->context;
	const int *places = claimer->spec.places;
	json_set_text(claim->result, "started", clock_timestamp().text);
	sink_set_stage(context->sink, STAGE_TAKEN);
	TRY(loop_watch(context->loop, claimer->front, on_front_gone, context, err));
	TRY(read_request(claimer, err));
	TRY(claim_read_profile(claim, err));
	claim_identify(claim);
	int done = claim_id(claim, err);
	if (done)
		return done;
	TRY(claim_login(claim, err));
	context->late_variables = plan_late_variables(&claim->settings, claim->id, &claim->secrets);
	TRY(claim_keys(claim, err));
	TRY(provide_secrets(claim, places[SCRATCH_TAKEN], err));
	if (claim->login)
		TRY(login_provide(claim->login, places[SCRATCH_LOGIN], err));
	return begin_record(claimer, true, err);
}

static int record_untaken(const struct claimer *claimer, struct error *err)
{
	struct claim *claim = claimer->spec.claim;
	TRY(claim_id(claim, err));
	return begin_record(claimer, false, err);
}

/* After a refusal, the record has the sandbox's own id, since the taker's may be another run's. */
static int take_or_record(const struct claimer *claimer, struct error *err)
{
	struct claim *claim = claimer->spec.claim;
	AUTO_JSON cJSON *untaken = cJSON_Duplicate(claim->result, true);
	int result = take(claimer, err);
	if (claim->record.begun)
		return result;
	/* The sink points to the result, so its members are exchanged in place. */
	cJSON *refused = claim->result->child;
	claim->result->child = untaken->child;
	untaken->child = refused;
	claim->refusal = mem_take(&untaken);
	claim_set_id(claim, mem_strdup(json_text(claim->result, "id", "")));
	claim->options.id = NULL;
	record_unlock(&claim->record);
	sink_set_stage(claim->context->sink, STAGE_WAITING);
	struct error later;
	if (claim_read_profile(claim, &later) < 0 || record_untaken(claimer, &later) < 0)
		return error_set(err, later.code, "%s", later.text);
	return result;
}

static void send_answer(const struct claimer *claimer, const struct error *outcome,
                        size_t earlier_notes)
{
	struct claim *claim = claimer->spec.claim;
	const struct reported *reported = sink_reported(claim->context->sink);
	struct answer answer = {.outcome = *outcome,
	                        .ending = reported->ending,
	                        .is_stopped_with_all = reported->is_stopped_with_all,
	                        .result = claim->result,
	                        .id = claim->id,
	                        .profile = claim->options.profile,
	                        .notes = {.items = reported->notes.items + earlier_notes,
	                                  .count = reported->notes.count - earlier_notes}};
	AUTO_PACK struct pack to_front = {0};
	AUTO_PACK struct pack to_monitor = {0};
	claim->spec.lease = claimer->spec.slot->lease.fd;
	claim->spec.record = claim->record.dir;
	pack_answer(&to_front, &answer, claim);
	exchange_run_spec(&to_monitor, &claim->spec);
	/* The locks are free before the taker hears of a refusal, and may try again. */
	if (!claim->record.begun) {
		record_close(&claim->record);
		login_free(&claim->login);
	}
	if (pack_send(claimer->front, &to_front) == 0 && claim->record.begun)
		pack_send(claimer->monitor, &to_monitor);
}

static _Noreturn void serve(const struct claimer *claimer)
{
	struct error err = {0};
	struct message order;
	const struct run_context *context = claimer->spec.claim->context;
	size_t earlier_notes = sink_reported(context->sink)->notes.count;
	int result = prepare(claimer, &err);
	if (result == 0 && message_receive(claimer->front, &order, NULL, 0) <= 0)
		result = error_set(&err, EPIPE, "the claimer has lost the front");
	else if (result == 0 && order.type == CLAIMER_RECORD)
		result = record_untaken(claimer, &err);
	else if (result == 0)
		result = order.number[0] ? take_or_record(claimer, &err) : take(claimer, &err);
	err.code = result < 0 ? -result : 0;
	if (context->loop)
		loop_release(context->loop, claimer->front);
	send_answer(claimer, &err, earlier_notes);
	/* Exiting takes processor time, which the taker needs first. */
	fd_wait(claimer->front, 0, EXIT_DELAY_MS);
	waiting_close(&claimer->spec.claim->record.waiting);
	parser_stop();
	_exit(0);
}

int claimer_start(const struct claimer_spec *spec, struct child *child, struct error *err)
{
	int front[2], monitor[2];
	if (fchown(spec->places[SCRATCH_TAKEN], 0, 0) < 0)
		return error_system(err, "cannot make " ROOT_TAKEN " read-only");
	TRY(message_pair(front, err));
	child->channel = front[0];
	AUTO_CLOSE int to_front = front[1];
	TRY(message_pair(monitor, err));
	AUTO_CLOSE int from_claimer = monitor[0];
	AUTO_CLOSE int to_monitor = monitor[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_system(err, "cannot start the claimer");
	if (pid == 0)
		serve(&(struct claimer){.spec = *spec, .front = to_front, .monitor = to_monitor});
	child->pid = pid;
	spec->claim->spec.claimer = fd_take(&from_claimer);
	vault_erase_variables(&spec->claim->settings);
	return 0;
}

static int adopt_run(struct claim *claim, const struct answer *answer, struct error *err)
{
	const struct run_context *context = claim->context;
	settings_free(&claim->settings);
	claim->settings = settings_read(claim->options.profile);
	EACH (note, answer->notes)
		sink_note(context->sink, "%s", *note);
	TRY(claim_load_redactor(claim, err));
	TRY(client_ask(context->monitor, MONITOR_HEAR_CLAIMER, (struct monitor_request){0}, NULL,
	               err));
	return claim_note_start(claim, err);
}

int claimer_receive(const struct child *claimer, struct claim *claim, cJSON **profile,
                    struct error *err)
{
	AUTO_PACK struct pack pack = {0};
	AUTO(free_answer) struct answer answer = {0};
	if (pack_receive(claimer->channel, MAX_ANSWER_BYTES, &pack) < 0)
		return error_system(err, "cannot hear the claimer");
	pack_answer(&pack, &answer, claim);
	claim->context->redaction = claim->secrets.redaction;
	if (!pack_is_finished(&pack)) {
		claim->record.begun = false;
		return error_set(err, EIO, "the claimer's answer is malformed");
	}
	result_adopt(claim->result, answer.result);
	claim_set_id(claim, mem_take(&answer.id));
	if (claim->record.begun) {
		claim->options.profile = *profile = mem_take(&answer.profile);
		TRY(adopt_run(claim, &answer, err));
	}
	if (answer.ending.reason != REASON_NONE)
		sink_request(claim->context->sink,
		             &(struct cause){.reason = answer.ending.reason,
		                             .is_for_all = answer.is_stopped_with_all,
		                             .detail = answer.ending.detail});
	return answer.outcome.code ? error_set(err, answer.outcome.code, "%s", answer.outcome.text)
	                           : 0;
}

/* The front has no right to kill it. It exits when its channel ends. */
void claimer_end(struct child *claimer)
{
	fd_close(&claimer->channel);
	child_reap(claimer);
}

#include "supervisor/run/claim.h"

#include "base/clock.h"
#include "base/fd.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/mode.h"
#include "supervisor/caller/say.h"
#include "supervisor/caller/user_command.h"
#include "supervisor/outputs/outputs.h"
#include "supervisor/plan/image.h"
#include "supervisor/record/description.h"
#include "supervisor/record/identity.h"
#include "supervisor/record/name.h"
#include "supervisor/record/retry.h"
#include "supervisor/record/totals.h"
#include "supervisor/run/report.h"
#include "supervisor/run/vault.h"

#include <string.h>

void claim_set_id(struct claim *claim, char *id)
{
	mem_release(&claim->id);
	claim->context->id = claim->id = id;
	json_set_text(claim->result, "id", id);
	if (claim->events.run_id)
		events_rename(&claim->events, id);
}

void claim_open(struct claim *claim, const struct run_options *options, struct run_context *context)
{
	*claim = (struct claim){.context = context,
	                        .options = *options,
	                        .started_ms = clock_monotonic_ms(),
	                        .vault = -1,
	                        .spec = RUN_SPEC_NONE,
	                        .result = result_new("", options->profile_name),
	                        .record = RECORD_NONE,
	                        .events = EVENTS_NONE,
	                        .log = LOG_FILES_NONE};
	claim_set_id(claim, options->id ? mem_strdup(options->id) : record_new_id());
	json_set_text(claim->result, "mode", mode_name());
	if (options->submitter) {
		claim->spec.submitter = options->submitter->uid;
		json_set_count(claim->result, RESULT_SUBMITTER, options->submitter->uid);
	}
	context->options = &claim->options;
	context->settings = &claim->settings;
	context->sink = sink_new(claim->result, &claim->record, &claim->events, &claim->redactor);
}

void claim_close(struct claim *claim)
{
	sink_free(&claim->context->sink);
	list_free(&claim->context->late_variables);
	log_close(&claim->log);
	events_close(&claim->events);
	record_close(&claim->record);
	json_release(&claim->result);
	json_release(&claim->refusal);
	run_spec_free(&claim->spec);
	fd_close(&claim->vault);
	mem_release(&claim->new_login);
	json_release(&claim->shown_profile);
	redactor_free(&claim->redactor);
	secrets_free(&claim->secrets);
	settings_free(&claim->settings);
	mem_release(&claim->id);
}

/* Adds the image, once it is open, to the result, with the command that its entrypoint makes. */
static void describe_image(struct claim *claim)
{
	const struct image *image = &claim->context->images->of_payload;
	if (!image->name)
		return;
	AUTO_LIST struct list command = plan_image_command(image, &claim->settings);
	if (!claim->options.is_open)
		redact_json(&claim->redactor,
		            json_set(claim->result, "command", json_new_strings(&command)));
	json_set(claim->result, "image", image_describe(image));
}

int claim_load_redactor(struct claim *claim, struct error *err)
{
	claim->context->redaction = claim->secrets.redaction;
	redactor_free(&claim->redactor);
	return redactor_load(&claim->redactor, claim->secrets.redaction, err) < 0
	               ? error_context(err, "redact")
	               : 0;
}

/* The front redacts only what the caller wrote. The helpers redact what comes from the payload. */
static int describe_job(struct claim *claim, struct error *err)
{
	json_release(&claim->shown_profile);
	TRY(claim_load_redactor(claim, err));
	claim->shown_profile =
		description_make(claim->settings.json, &claim->redactor, claim->result);
	describe_image(claim);
	return 0;
}

int claim_read_profile(struct claim *claim, struct error *err)
{
	const cJSON *profile = claim->options.profile;
	settings_free(&claim->settings);
	claim->settings = settings_read(profile);
	secrets_free(&claim->secrets);
	TRY(secrets_load(&claim->secrets, &claim->settings, sink_is_taken(claim->context->sink),
	                 err));
	TRY(describe_job(claim, err));
	json_set_text(claim->result, "job_hash", identity_job_hash(profile, NULL).hex);
	return 0;
}

void claim_identify(struct claim *claim)
{
	describe_image(claim);
	json_set(claim->result, "identity",
	         identity_of(&claim->settings, claim->context->images->of_payload.digest.hex,
	                     claim->options.id != NULL));
}

int claim_id(struct claim *claim, struct error *err)
{
	const struct run_context *context = claim->context;
	const struct run_options *options = context->options;
	TRY(outputs_prepare(context, claim->spec.deliveries, err));
	struct retry retry = {.state_dir = context->state_dir,
	                      .record = &claim->record,
	                      .settings = &claim->settings,
	                      .out = claim->spec.deliveries[DESTINATION_OUT].parent,
	                      .again = options->again,
	                      .repeats_approved = options->repeats_approved};
	int done = name_claim(&claim->record, context->state_dir, claim->id, claim->spec.submitter,
	                      err);
	if (done == 0 && options->id)
		done = retry_check(&retry, claim->result, err);
	if (done == -EEXIST || done == -EBUSY)
		totals_count_retry(context->state_dir,
		                   done == -EBUSY ? RETRY_RUNNING : RETRY_CONFLICT);
	if (done <= 0)
		return done;
	totals_count_retry(context->state_dir, RETRY_DONE);
	AUTO_FREE char *detail = report_describe_done(context);
	sink_decide(context->sink,
	            &(struct cause){.reason = REASON_ALREADY_DONE, .detail = detail});
	return done;
}

int claim_login(struct claim *claim, struct error *err)
{
	if (!claim->settings.login)
		return 0;
	if (!(claim->login = login_open(claim->context, &claim->secrets, err)))
		return error_result(err);
	claim->spec.caller_files[CALLER_FILE_LOGIN] = login_file(claim->login);
	return describe_job(claim, err);
}

int claim_keys(struct claim *claim, struct error *err)
{
	const struct approval_settings *approval = &claim->settings.approval;
	int payload_has_key =
		vault_fill(claim->context, &claim->secrets, &claim->spec, &claim->vault, err);
	TRY(payload_has_key);
	if (payload_has_key)
		TRY(describe_job(claim, err));
	if (approval->command.count &&
	    user_command_prepare(&approval->command, approval->user,
	                         &claim->spec.hooks[HOOK_APPROVAL], err) < 0)
		return error_context(err, "approval.command");
	return 0;
}

int claim_record(struct claim *claim, struct error *err)
{
	const char *named[CALLER_FILES] = {[CALLER_FILE_RESULT] = claim->options.result_file,
	                                   [CALLER_FILE_LEARNED] = claim->options.learned_file};
	TRY(record_begin(&claim->record, claim->result, err));
	claim->spec.record_path = mem_strdup(claim->record.path);
	for (size_t i = 0; i < CALLER_FILES; i++)
		if (named[i])
			TRY(caller_open_file(named[i], &claim->spec.caller_files[i], err));
	return waiting_move_files(&claim->record.waiting, claim->record.dir) < 0
	               ? error_system(err, "cannot move the events and the log to %s",
	                              claim->record.path)
	               : 0;
}

int claim_note_start(struct claim *claim, struct error *err)
{
	static const char *const copied[] = {"attempt", "profile_hash", "job_hash", NULL};
	cJSON *start = json_pick(claim->result, copied);
	json_set(start, "profile", mem_take(&claim->shown_profile));
	TRY(events_add(&claim->events, "start", start, err));
	sink_release_events(claim->context->sink);
	return 0;
}

static int change_through_monitor(void *monitor, const struct record_change *change,
                                  struct error *err)
{
	struct monitor_request request = {
		.subject = change->file, .value = change->synced, .text = (char *)change->text};
	return client_ask(monitor, MONITOR_CHANGE_RECORD, request, NULL, err);
}

void claim_leave_to_monitor(struct claim *claim)
{
	for (size_t i = 0; i < CALLER_FILES; i++)
		caller_file_close(&claim->spec.caller_files[i]);
	claim->record.change = change_through_monitor;
	claim->record.changer = claim->context->monitor;
}

/* A pooled sandbox that was never taken is no run, and so has no result for that file. */
static int write_result_file(const struct claim *claim, struct error *err)
{
	const char *path = claim->options.result_file;
	struct client *monitor = claim->context->monitor;
	if (!path || (claim->options.is_pooled && !claim->record.begun))
		return 0;
	AUTO_FREE char *text = json_format(claim->result, true);
	return client_is_sealed(monitor)
	               ? client_write_caller_file(monitor, CALLER_FILE_RESULT, text, err)
	               : caller_write_file(path, text, err);
}

static void fail_late(struct claim *claim, const struct error *err, uint64_t duration_ms)
{
	struct ending *ending = sink_ending(claim->context->sink);
	if (ending_fail_late(ending, err->text))
		result_end(claim->result, ending, duration_ms);
	else if (strcmp(ending->detail, err->text) != 0)
		say_error(err);
}

static void end_record(struct claim *claim, uint64_t duration_ms)
{
	struct error err;
	if (claim->log.tail >= 0 && record_join_log(&claim->record, &claim->log, &err) < 0)
		fail_late(claim, &err, duration_ms);
	if (claim->events.fd >= 0 && events_end(&claim->events, claim->result, &err) < 0)
		fail_late(claim, &err, duration_ms);
	if (record_end(&claim->record, claim->result, &err) < 0)
		fail_late(claim, &err, duration_ms);
}

void claim_store_result(struct claim *claim, uint64_t duration_ms)
{
	struct error err;
	result_end(claim->result, sink_ending(claim->context->sink), duration_ms);
	if (claim->new_login && client_write_caller_file(claim->context->monitor, CALLER_FILE_LOGIN,
	                                                 claim->new_login, &err) < 0)
		fail_late(claim, &err, duration_ms);
	login_free(&claim->login);
	if (claim->record.begun)
		end_record(claim, duration_ms);
	if (claim->refusal) {
		result_adopt(claim->result, claim->refusal);
		result_end(claim->result, sink_ending(claim->context->sink), duration_ms);
	}
	if (write_result_file(claim, &err) < 0)
		fail_late(claim, &err, duration_ms);
}

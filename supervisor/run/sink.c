#include "supervisor/run/sink.h"

#include "base/clock.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>

enum { MAX_HELD_OF_A_TYPE = 1000 };

struct sink {
	struct reported reported;
	cJSON *result;
	struct record *record;
	struct events *events;
	struct redactor *redactor;
	/* While events are held back: each as its "type" and "fields", and their numbers by type.
	 */
	cJSON *held, *held_counts;
};

struct sink *sink_new(cJSON *result, struct record *record, struct events *events,
                      struct redactor *redactor)
{
	struct sink *sink = mem_alloc(sizeof *sink);
	*sink = (struct sink){.reported.phase = PHASE_PREPARING,
	                      .result = result,
	                      .record = record,
	                      .events = events,
	                      .redactor = redactor};
	return sink;
}

void sink_free(struct sink **sink)
{
	list_free(&(*sink)->reported.notes);
	list_free(&(*sink)->reported.remarks);
	json_release(&(*sink)->held);
	json_release(&(*sink)->held_counts);
	mem_release(sink);
}

const struct reported *sink_reported(const struct sink *sink)
{
	return &sink->reported;
}

bool sink_is_in(const struct sink *sink, unsigned phases)
{
	return sink->reported.phase & phases;
}

bool sink_is_taken(const struct sink *sink)
{
	return sink->reported.stage == STAGE_TAKEN;
}

bool sink_has_ending(const struct sink *sink)
{
	return sink->reported.ending.reason != REASON_NONE;
}

cJSON *sink_result(const struct sink *sink)
{
	return sink->result;
}

int sink_save(struct sink *sink, struct error *err)
{
	return record_update(sink->record, sink->result, err);
}

int sink_save_questions(struct sink *sink, const cJSON *list, struct error *err)
{
	return record_write_approvals(sink->record, list, err);
}

void sink_redact_ending(struct sink *sink)
{
	struct ending *ending = &sink->reported.ending;
	/* The collector has redacted its verdict already. */
	if (ending->reason == REASON_OUTPUTS_REJECTED)
		return;
	AUTO_FREE char *clean = sink_redact(sink, ending->detail);
	snprintf(ending->detail, sizeof ending->detail, "%s", clean);
}

void sink_decide(struct sink *sink, const struct cause *cause)
{
	if (!ending_offer(&sink->reported.ending, cause))
		return;
	sink_redact_ending(sink);
	cJSON *fields = cJSON_CreateObject();
	json_set_text(fields, "reason", result_reason_name(cause->reason));
	json_set_text(fields, "detail", sink->reported.ending.detail);
	sink_event(sink, "stop", fields);
}

void sink_request(struct sink *sink, const struct cause *cause)
{
	int signal = ending_signal(cause);
	/* A stop during the grace of another changes nothing. */
	if (!sink->reported.stops || signal == SIGKILL) {
		sink->reported.stops++;
		sink->reported.stop_signal = signal;
	}
	sink->reported.is_stopped_with_all |= cause->is_for_all;
	sink_decide(sink, cause);
}

void sink_stop(struct sink *sink, enum reason reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *detail = mem_vformat(format, args);
	va_end(args);
	sink_request(sink, &(struct cause){.reason = reason, .detail = detail});
}

void sink_fail(struct sink *sink, const char *detail)
{
	sink_stop(sink, REASON_ERROR, "%s", detail);
}

void sink_fail_by_death(struct sink *sink, const char *name, struct child_end end)
{
	AUTO_FREE char *detail = child_describe_end(name, end);
	sink_fail(sink, detail);
}

static void hold_event(struct sink *sink, const char *type, cJSON *fields)
{
	if (json_count(sink->held_counts, type) == MAX_HELD_OF_A_TYPE) {
		sink_count_dropped(sink, type, 1);
		cJSON_Delete(fields);
		return;
	}
	json_add_count(sink->held_counts, type, 1);
	json_set_text(fields, "warm_up_time", clock_timestamp().text);
	cJSON *event = cJSON_CreateObject();
	json_set_text(event, "type", type);
	json_set(event, "fields", fields);
	cJSON_AddItemToArray(sink->held, event);
}

/* The run's secrets were not known when the helpers redacted these. */
void sink_release_events(struct sink *sink)
{
	AUTO_JSON cJSON *held = mem_take(&sink->held);
	JSON_EACH (event, held) {
		cJSON *fields = cJSON_DetachItemFromObjectCaseSensitive(event, "fields");
		redact_fields(sink->redactor, fields);
		sink_event(sink, json_text(event, "type", ""), fields);
	}
}

void sink_event(struct sink *sink, const char *type, cJSON *fields)
{
	struct error err;
	if (sink->events->fd < 0)
		cJSON_Delete(fields);
	else if (sink->held)
		hold_event(sink, type, fields);
	else if (events_add(sink->events, type, fields, &err) < 0)
		sink_fail(sink, err.text);
}

void sink_count_dropped(struct sink *sink, const char *type, uint64_t count)
{
	events_count_dropped(sink->events, type, count);
}

const cJSON *sink_dropped(const struct sink *sink)
{
	return sink->events->dropped;
}

void sink_note(struct sink *sink, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *note = mem_vformat(format, args);
	va_end(args);
	list_add(&sink->reported.notes, note);
}

void sink_remark(struct sink *sink, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *remark = mem_vformat(format, args);
	va_end(args);
	list_add(&sink->reported.remarks, remark);
}

void sink_warn(struct sink *sink, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *remark = mem_vformat(format, args);
	va_end(args);
	list_add(&sink->reported.remarks, remark);
	sink->reported.has_warning = true;
}

char *sink_redact(const struct sink *sink, const char *text)
{
	return sink->redactor->value_sizes ? redact_text(sink->redactor, text) : mem_strdup(text);
}

void sink_note_use(struct sink *sink, int change)
{
	sink->reported.uses += change;
	sink->reported.last_use_ms = clock_monotonic_ms();
}

void sink_hit_limit(struct sink *sink, enum soft_limit limit)
{
	sink->reported.limits_hit[limit] = true;
}

void sink_hold_clock(struct sink *sink, int change)
{
	sink->reported.holds += change;
	sink_note_use(sink, change);
}

int sink_await(struct sink *sink, struct loop *loop, int fd, uint64_t deadline_ms,
               struct error *err)
{
	struct pollfd sources[] = {{fd, POLLIN}, {loop_descriptor(loop), POLLIN}};
	for (unsigned stops = sink->reported.stops;;) {
		loop_catch_up(loop);
		uint64_t now = clock_monotonic_ms();
		if (sink->reported.stops != stops)
			return error_set(err, ECANCELED, "the run was stopped");
		if (now >= deadline_ms)
			return error_set(err, ETIMEDOUT, "it took too long");
		int timeout_ms = (int)MIN(deadline_ms - now, INT_MAX);
		if (poll(sources, COUNT_OF(sources), timeout_ms) > 0 && sources[0].revents)
			return 0;
	}
}

void sink_set_stage(struct sink *sink, enum pool_stage stage)
{
	sink->reported.stage = stage;
	if (stage != STAGE_WARMING)
		return;
	sink->held = cJSON_CreateArray();
	sink->held_counts = cJSON_CreateObject();
}

void sink_enter(struct sink *sink, enum run_phase phase)
{
	sink->reported.phase = phase;
}

struct ending *sink_ending(struct sink *sink)
{
	return &sink->reported.ending;
}

#include "supervisor/record/events.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/units.h"
#include "supervisor/record/parser.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FILE_SIZE = 256 * MIB };

struct kind {
	uint64_t count, bytes;
};

static struct digest no_digest(void)
{
	struct digest digest = {""};
	memset(digest.hex, '0', sizeof digest.hex - 1);
	return digest;
}

int events_open(struct events *events, int fd, const char *run_id, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	*events = (struct events){fd, mem_strdup(run_id), no_digest(),
	                          .dropped = cJSON_CreateObject()};
	if (fd_read_all(fd, MAX_FILE_SIZE, &text) < 0)
		return error_system(err, "cannot read " EVENTS_FILE);
	const char *line = buffer_text(&text);
	for (const char *end; (end = strchr(line, '\n')); line = end + 1, events->count++)
		events->last = digest_of(line, (size_t)(end - line));
	if (text.length && ftruncate(events->fd, line - text.data) < 0)
		return error_system(err, "cannot repair " EVENTS_FILE);
	return 0;
}

void events_rename(struct events *events, const char *run_id)
{
	mem_release(&events->run_id);
	events->run_id = mem_strdup(run_id);
}

void events_count_dropped(struct events *events, const char *type, uint64_t count)
{
	json_add_count(events->dropped, type, count);
}

int events_add(struct events *events, const char *type, cJSON *fields, struct error *err)
{
	AUTO_JSON cJSON *given = fields;
	struct kind *kind = table_obtain(&events->kinds, type, sizeof *kind);
	if (kind->count >= EVENTS_MAX_OF_A_TYPE || kind->bytes >= EVENTS_MAX_BYTES_OF_A_TYPE) {
		events_count_dropped(events, type, 1);
		return 0;
	}
	AUTO_JSON cJSON *event = cJSON_CreateObject();
	json_set_text(event, "time", clock_timestamp().text);
	json_set_text(event, "run_id", events->run_id);
	json_set_text(event, "type", type);
	json_set_text(event, "previous", events->last.hex);
	JSON_EACH (field, given)
		if (field->string && !json_get(event, field->string))
			cJSON_AddItemReferenceToObject(event, field->string, field);
	AUTO_FREE char *line = json_format(event, false);
	size_t length = strlen(line);
	if (fd_write_all(events->fd, line, length) < 0)
		return error_system(err, "cannot write to " EVENTS_FILE);
	events->last = digest_of(line, length - 1);
	events->count++;
	*kind = (struct kind){kind->count + 1, kind->bytes + length};
	return 0;
}

int events_end(struct events *events, cJSON *result, struct error *err)
{
	static const char *const copied[] = {"reason", "detail", "exit_code", "duration_ms", NULL};
	cJSON *fields = json_pick(result, copied);
	json_set(fields, "dropped", cJSON_Duplicate(events->dropped, true));
	int outcome = events_add(events, "end", fields, err);
	cJSON *chain = json_set(result, "events", cJSON_CreateObject());
	json_set_count(chain, "count", events->count);
	json_set_text(chain, "last_hash", events->last.hex);
	json_set(chain, "dropped", cJSON_Duplicate(events->dropped, true));
	return outcome;
}

int events_verify(int dir, const cJSON *result, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	AUTO_CLOSE int fd = openat(dir, EVENTS_FILE, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fd_read_all(fd, MAX_FILE_SIZE, &text) < 0)
		return error_system(err, "cannot read " EVENTS_FILE);
	AUTO_JSON cJSON *events = NULL;
	TRY(parser_run(parser_lines, &text, &events, err));
	const cJSON *event = json_first(events);
	struct digest last = no_digest();
	int count = 0;
	char *line = text.data;
	for (char *end; (end = strchr(line, '\n'));
	     line = end + 1, event = event ? event->next : NULL) {
		count++;
		if (strcmp(json_text(event, "previous", ""), last.hex) != 0)
			return error_set(err, EBADMSG,
			                 "the chain breaks at line %d of " EVENTS_FILE
			                 ": it, or the line before, was changed, added or removed",
			                 count);
		last = digest_of(line, (size_t)(end - line));
	}
	if (result && (line != text.data + text.length ||
	               strcmp(json_text(result, "events.last_hash", ""), last.hex) != 0))
		return error_set(err, EBADMSG,
		                 "the chain does not end where the result says: the last events "
		                 "were changed, added or removed");
	return count;
}

int events_read(int dir, cJSON **list, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	if (file_read(dir, EVENTS_FILE, MAX_FILE_SIZE, &text) < 0 && errno != ENOENT)
		return error_system(err, "cannot read " EVENTS_FILE);
	return parser_run(parser_lines, &text, list, err);
}

cJSON *events_read_first(int dir)
{
	AUTO_JSON cJSON *list = NULL;
	events_read(dir, &list, &(struct error){0});
	return cJSON_DetachItemFromArray(list, 0);
}

void events_close(struct events *events)
{
	fd_close(&events->fd);
	mem_release(&events->run_id);
	table_free(&events->kinds);
	json_release(&events->dropped);
}

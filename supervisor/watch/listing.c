#include "supervisor/watch/listing.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"
#include "supervisor/control/slot.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/record.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_RECENT = 200, MAX_FILE_SIZE = 64 * MIB };

struct dated {
	const char *name;
	struct timespec changed;
};

static struct buffer read_file(int runs, const char *name, const char *file)
{
	struct buffer text = {0};
	AUTO_FREE char *path = path_join(name, file);
	if (file_read(runs, path, MAX_FILE_SIZE, &text) < 0)
		buffer_free(&text);
	return text;
}

static void add_text(struct buffer *out, const char *text)
{
	buffer_add(out, text, strlen(text) + 1);
}

static int to_file(const struct buffer *out, struct error *err)
{
	int fd = fd_from_memory(buffer_text(out), out->length);
	return fd < 0 ? error_system(err, "cannot pass the list on") : fd;
}

/* `*runs` stays -1 if nothing has run yet. */
static int open_runs(char **state_dir, int *runs, struct error *err)
{
	TRY(record_state_dir(false, state_dir, err));
	AUTO_FREE char *path = path_join(*state_dir, "runs");
	*runs = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *runs < 0 && errno != ENOENT ? error_system(err, "cannot read %s", path) : 0;
}

int listing_live(uid_t submitter, struct error *err)
{
	AUTO_FREE char *state_dir = NULL;
	AUTO_CLOSE int runs = -1;
	AUTO(slot_survey_free) struct slot_survey survey = {0};
	AUTO_BUFFER struct buffer out = {0};
	TRY(open_runs(&state_dir, &runs, err));
	/* A dead run that cannot be cleared must not hide the live ones. */
	if (slot_survey(state_dir, &survey, err) < 0 && !json_first(survey.live))
		return error_result(err);
	JSON_EACH (notes, survey.live) {
		if (json_flag(notes, "pooled") ||
		    (submitter && json_count(notes, "run." RESULT_SUBMITTER) != submitter))
			continue;
		const char *name = json_text(notes, "id", "");
		AUTO_BUFFER struct buffer running = read_file(runs, name, RECORD_RUNNING);
		AUTO_BUFFER struct buffer questions = read_file(runs, name, RECORD_APPROVALS);
		AUTO_FREE char *noted =
			running.length ? NULL : json_format(json_get(notes, "run"), false);
		add_text(&out, noted ? noted : running.data);
		add_text(&out, buffer_text(&questions));
	}
	return to_file(&out, err);
}

static int newest_first(const void *one, const void *other)
{
	struct timespec a = ((const struct dated *)one)->changed,
			b = ((const struct dated *)other)->changed;
	return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec) - (a.tv_sec > b.tv_sec)
	                            : (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

/* The search spares the parser most of the other users' results. */
static bool is_job_of(struct buffer *text, uid_t submitter)
{
	AUTO_FREE char *member = mem_format("\"" RESULT_SUBMITTER "\":\t%u", submitter);
	AUTO_JSON cJSON *result = NULL;
	return strstr(text->data, member) &&
	       parser_run(parser_value, text, &result, &(struct error){0}) == 0 &&
	       json_count(result, RESULT_SUBMITTER) == submitter;
}

int listing_recent(uid_t submitter, int64_t since, struct error *err)
{
	AUTO_FREE char *state_dir = NULL;
	AUTO_CLOSE int runs = -1;
	AUTO_LIST struct list names = {0};
	AUTO_BUFFER struct buffer out = {0};
	TRY(open_runs(&state_dir, &runs, err));
	if (runs >= 0 && file_list(runs, ".", &names) < 0)
		return error_system(err, "cannot read %s/runs", state_dir);
	/* A record's folder last changes when the result is put in it. */
	AUTO_FREE struct dated *records = mem_resize(NULL, names.count + 1, sizeof *records);
	size_t count = 0;
	struct stat status;
	EACH (name, names)
		if (fstatat(runs, *name, &status, 0) == 0 && status.st_mtim.tv_sec >= since)
			records[count++] = (struct dated){*name, status.st_mtim};
	qsort(records, count, sizeof *records, newest_first);
	for (size_t i = 0, listed = 0; i < count && listed < MAX_RECENT; i++) {
		AUTO_BUFFER struct buffer result = read_file(runs, records[i].name, RECORD_RESULT);
		if (!result.length || (submitter && !is_job_of(&result, submitter)))
			continue;
		add_text(&out, result.data);
		add_text(&out, "");
		listed++;
	}
	return to_file(&out, err);
}

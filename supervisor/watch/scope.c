#include "supervisor/watch/scope.h"

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/cli/show.h"

#include <fcntl.h>
#include <string.h>

int scope_open(struct scope *scope, const struct arguments *arguments, struct error *err)
{
	scope->only_of = (uid_t)arguments->only_of;
	if (!arguments->operands.count)
		return 0;
	scope->id = arguments->operands.items[0];
	TRY(show_open(arguments, &scope->record, err));
	AUTO_JSON cJSON *result = show_read(&scope->record);
	if (!result)
		return error_invalid(err, "%s/" RECORD_RESULT " is damaged", scope->record.path);
	scope->attempt = json_count(result, "attempt");
	scope->is_live = show_is_running(&scope->record) &&
	                 control_find(scope->id, scope->only_of, &scope->target, err) == 0;
	/* With --attempt, the folder is that attempt's. */
	fd_close(&scope->record.dir);
	scope->record.dir = open(scope->record.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return scope->record.dir < 0 ? error_system(err, "cannot open %s", scope->record.path) : 0;
}

void scope_close(struct scope *scope)
{
	record_close(&scope->record);
}

static int check_id(const struct scope *scope, const char *id, struct error *err)
{
	return strcmp(id, scope->id) == 0
	               ? 0
	               : error_set(err, EPERM, "this link is for the run %s alone", scope->id);
}

static int open_attempt(const struct record *record, uint64_t attempt, struct error *err)
{
	int dir = record_open_attempt(record, attempt);
	return dir < 0 ? error_set(err, ENOENT, "the record has no attempt %lu, or has been pruned",
	                           attempt)
	               : dir;
}

int scope_open_attempt(const struct scope *scope, const char *id, uint64_t attempt,
                       struct error *err)
{
	if (scope->id) {
		AUTO_FREE char *state_dir = NULL;
		TRY(check_id(scope, id, err));
		TRY(record_state_dir(false, &state_dir, err));
		TRY(record_sweep(state_dir, path_name(scope->record.path), err));
		return open_attempt(&scope->record, scope->attempt, err);
	}
	AUTO_RECORD struct record record = RECORD_NONE;
	AUTO_ARGUMENTS struct arguments named = {.operands = list_of(id, NULL),
	                                         .only_of = scope->only_of};
	TRY(show_open(&named, &record, err));
	return attempt ? open_attempt(&record, attempt, err) : fd_take(&record.dir);
}

int scope_find_live(const struct scope *scope, const char *id, struct control_target *target,
                    struct error *err)
{
	if (!scope->id)
		return control_find(id, scope->only_of, target, err);
	TRY(check_id(scope, id, err));
	*target = scope->target;
	return scope->is_live ? 0 : error_set(err, ENOENT, "the run has ended");
}

#include "supervisor/record/name.h"

#include "base/file.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/result.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static bool has_record(const char *state_dir, const char *name)
{
	AUTO_FREE char *path = mem_format("%s/runs/%s", state_dir, name);
	return file_exists(AT_FDCWD, path);
}

/* Stores the uid whose record `name` is, or -1 if it has no attempt that says. */
static int read_owner(const char *state_dir, const char *name, int64_t *owner, struct error *err)
{
	static const char *const files[] = {RECORD_RUNNING, RECORD_RESULT,
	                                    ("attempts/1/" RECORD_RESULT)};
	*owner = -1;
	for (size_t i = 0; i < COUNT_OF(files) && *owner < 0; i++) {
		AUTO_FREE char *path = mem_format("%s/runs/%s/%s", state_dir, name, files[i]);
		AUTO_JSON cJSON *result = NULL;
		TRY(parser_recover(AT_FDCWD, path, &result, err));
		if (*json_text(result, "job_hash", ""))
			*owner = (int64_t)json_count(result, RESULT_SUBMITTER);
	}
	return 0;
}

int name_claim(struct record *record, const char *state_dir, const char *id, uid_t caller,
               struct error *err)
{
	AUTO_FREE char *qualified = mem_format("%s@%u", id, caller);
	/* This stays open to the end, so that a second run of the same caller sees the first. */
	AUTO_RECORD struct record plain = RECORD_NONE;
	int locked = record_lock(&plain, state_dir, id, caller, err);
	if (locked != -EBUSY)
		TRY(locked);
	int64_t owner;
	TRY(read_owner(state_dir, id, &owner, err));
	bool is_anothers = owner >= 0 ? owner != caller
	                              : locked == -EBUSY && !record_is_wanted_by(&plain, caller);
	if (is_anothers || has_record(state_dir, qualified))
		return record_lock(record, state_dir, qualified, caller, err);
	plain.waiting = record->waiting;
	*record = plain;
	plain = RECORD_NONE;
	return locked;
}

int name_resolve(const char *state_dir, const char *text, uid_t caller, char **name,
                 struct error *err)
{
	const char *at = caller ? NULL : strchr(text, '@');
	bool has_uid = at && at[1] && !at[1 + strspn(at + 1, "0123456789")];
	AUTO_FREE char *id = mem_strndup(text, has_uid ? (size_t)(at - text) : strlen(text));
	TRY(record_check_id(id, err));
	int64_t wanted = has_uid ? strtoll(at + 1, NULL, 10) : caller, owner = wanted;
	AUTO_FREE char *qualified = mem_format("%s@%ld", id, wanted);
	if (has_uid)
		TRY(read_owner(state_dir, id, &owner, err));
	*name = owner != wanted || has_record(state_dir, qualified) ? mem_take(&qualified)
	                                                            : mem_take(&id);
	return 0;
}

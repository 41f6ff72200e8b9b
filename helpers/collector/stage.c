#include "helpers/collector/stage.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/message.h"
#include "base/path.h"
#include "base/text.h"
#include "helpers/common/report.h"
#include "policy/glob.h"
#include "protocol/collector.h"
#include "transfer/steady.h"

#include <fcntl.h>

/* Whether one of the first `count` rules matches. */
static bool is_matched(const cJSON *rules, size_t count, const char *path)
{
	for (const cJSON *rule = json_first(rules); rule && count--; rule = rule->next)
		if (glob_matches(json_text(rule, "match", ""), path))
			return true;
	return false;
}

static const char *path_for_rules(const struct tree_entry *entry)
{
	return entry->path + (text_starts_with(entry->path, "./") ? strlen("./") : 0);
}

static int write_piece(void *fd, const void *data, size_t size, struct error *err)
{
	return fd_write_all(*(int *)fd, data, size) < 0
	               ? error_system(err, "cannot keep a copy for the output rules")
	               : 0;
}

/* The item has the times of the payload's file, which tell whether that may be cut. */
static int stage_file(const struct tree *tree, const struct tree_entry *entry, struct survey *stage,
                      struct error *err)
{
	AUTO_FREE char *shown = tree_show(tree, entry->path);
	AUTO_FREE char *folder = path_parent(entry->path);
	AUTO_STEADY_FILE struct steady_file file = STEADY_FILE_NONE;
	TRY(steady_open(&file, tree->dir, entry->path, shown, err));
	AUTO_CLOSE int dir = file_open_directory(stage->top, folder, 0700);
	AUTO_CLOSE int copy = dir < 0 ? -1
	                              : openat(dir, path_name(entry->path),
	                                       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (copy < 0)
		return error_system(err, "cannot keep a copy for the output rules");
	file.status.st_size = (off_t)entry->size;
	TRY(steady_read(&file, write_piece, &copy, err));
	file.status.st_nlink = 1;
	survey_add(stage, path_for_rules(entry), &file.status);
	return 0;
}

static int refuse_unmatched(const struct tree *tree, const struct tree_entry *entry,
                            struct error *err)
{
	AUTO_FREE char *shown = tree_show(tree, entry->path);
	return error_set(err, EPERM, STAGE_UNMATCHED, shown);
}

/* A file that matches no rule is not judged, but a cut one must not pass for whole. */
static int check_not_truncated(const struct collector *collector, const struct tree *tree,
                               const struct tree_entry *entry, struct error *err)
{
	struct stat status = {0};
	if (tree->dir != COLLECTOR_DOWNLOADS || !json_first(collector->judge.full_spans))
		return 0;
	fstatat(tree->dir, entry->path, &status, AT_SYMLINK_NOFOLLOW);
	AUTO_FREE char *shown = tree_show(tree, entry->path);
	AUTO_FREE char *why = judge_check_not_truncated(&collector->judge, &status);
	return why ? error_set(err, ENOSPC, "%s: %s", shown, why) : 0;
}

int stage_judge(struct collector *collector, struct tree *tree, struct error *err)
{
	const cJSON *rules = tree->dir == COLLECTOR_DOWNLOADS ? collector->judge.rules : NULL;
	const cJSON *base_rules = json_get(collector->settings, "base_rules");
	bool has_match = false;
	EACH (entry, *tree) {
		if (S_ISDIR(entry->mode))
			continue;
		TRY(check_not_truncated(collector, tree, entry, err));
		if (base_rules &&
		    !is_matched(rules, (size_t)base_rules->valueint, path_for_rules(entry)))
			return refuse_unmatched(tree, entry, err);
		has_match |= is_matched(rules, SIZE_MAX, path_for_rules(entry));
	}
	if (!has_match)
		return 0;
	struct survey stage = survey_new(report_asking_for_fd(&(struct message){COLLECTOR_STAGE}));
	if (tree->count > SURVEY_MAX_ITEMS)
		return error_set(err, E2BIG, "the output rules cannot judge more than %d files",
		                 SURVEY_MAX_ITEMS);
	EACH (entry, *tree)
		if (S_ISREG(entry->mode))
			TRY(stage_file(tree, entry, &stage, err));
	AUTO_FREE char *verdict = judge_survey(&collector->judge, &stage);
	if (verdict)
		return error_set(err, EPERM, "the output rules reject %s", verdict);
	tree->dir = stage.top;
	return 0;
}

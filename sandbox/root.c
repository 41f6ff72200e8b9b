#include "sandbox/root.h"

#include "base/fd.h"
#include "base/path.h"

#include <string.h>

static void free_step(struct root_step *step)
{
	mem_release(&step->target);
	mem_release(&step->text);
	fd_close(&step->fd);
	fd_close(&step->upper);
	list_free(&step->hidden);
	list_free(&step->layers);
}

struct root_step *root_add(struct root *root, enum root_kind kind, const char *target,
                           const char *text)
{
	size_t at = 0;
	while (at < root->count && strcmp(root->steps[at].target, target) < 0)
		at++;
	if (at < root->count && strcmp(root->steps[at].target, target) == 0) {
		free_step(&root->steps[at]);
	} else {
		root->steps = mem_resize(root->steps, root->count + 1, sizeof *root->steps);
		memmove(root->steps + at + 1, root->steps + at,
		        (root->count++ - at) * sizeof *root->steps);
	}
	root->steps[at] = (struct root_step){.kind = kind,
	                                     .target = mem_strdup(target),
	                                     .text = text ? mem_strdup(text) : NULL,
	                                     .size = text ? strlen(text) : 0,
	                                     .fd = -1,
	                                     .upper = -1,
	                                     .on_file = kind == ROOT_SINGLE_FILE};
	return &root->steps[at];
}

const struct root_step *root_find(const struct root *root, const char *target)
{
	for (size_t i = 0; i < root->count; i++)
		if (strcmp(root->steps[i].target, target) == 0)
			return &root->steps[i];
	return NULL;
}

const struct root_step *root_holder(const struct root *root, const char *path)
{
	for (size_t i = root->count; i-- > 0;) {
		const struct root_step *step = &root->steps[i];
		const char *below =
			step->kind >= ROOT_BIND ? path_within(path, step->target) : NULL;
		if (below && *below)
			return step;
	}
	return NULL;
}

const struct root_step *root_image(const struct root *root)
{
	return root->count && root->steps->kind == ROOT_IMAGE ? root->steps : NULL;
}

bool root_step_is_writable(const struct root_step *step)
{
	return step->is_writable || step->kind == ROOT_SCRATCH ||
	       step->kind == ROOT_WRITABLE_OVERLAY || step->kind == ROOT_WRITABLE_PART;
}

void root_free(struct root *root)
{
	for (size_t i = 0; i < root->count; i++)
		free_step(&root->steps[i]);
	mem_release(&root->steps);
	root->count = 0;
}

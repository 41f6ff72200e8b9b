/* The part of root.h that is for making a plan. No backend links it. */
#include "base/path.h"
#include "sandbox/root.h"

#include <string.h>

void root_add_data(struct root *root, const char *target, const void *data, size_t size)
{
	struct root_step *step = root_add(root, ROOT_FILE, target, NULL);
	step->text = memcpy(mem_alloc(size + 1), data, size);
	step->size = size;
}

char *root_resolve(const struct root *root, const char *path)
{
	for (size_t i = 0; i < root->count; i++) {
		const struct root_step *step = &root->steps[i];
		const char *below =
			step->kind == ROOT_LINK ? path_within(path, step->target) : NULL;
		if (below && *below) {
			AUTO_FREE char *parent = path_parent(step->target);
			AUTO_FREE char *real = path_join(parent, step->text);
			return path_normalise(real, below);
		}
	}
	return mem_strdup(path);
}

const char *scratch_path(enum scratch_place place)
{
	static const char *const paths[SCRATCH_PLACES] = {[SCRATCH_DOWNLOADS] = ROOT_DOWNLOADS,
	                                                  [SCRATCH_HOME] = ROOT_HOME,
	                                                  [SCRATCH_TMP] = "/tmp",
	                                                  [SCRATCH_SHM] = "/dev/shm",
	                                                  [SCRATCH_DEBUG] = ROOT_DEBUG,
	                                                  [SCRATCH_WORKSPACE] = ROOT_WORKSPACE,
	                                                  [SCRATCH_LOGIN] = ROOT_LOGIN,
	                                                  [SCRATCH_READY] = ROOT_READY,
	                                                  [SCRATCH_TAKEN] = ROOT_TAKEN};
	return paths[place];
}

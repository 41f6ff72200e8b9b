#include "supervisor/backend/split.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/units.h"
#include "sandbox/vm/guest.h"
#include "supervisor/plan/machine.h"

#include <stdlib.h>
#include <string.h>

/* On the host, an image's tmpfs holds only the files and mount points of the plan. */
enum { IMAGE_NODES_SIZE = 64 * MIB };

static bool is_shared_place(const struct root_step *step)
{
	return step->kind == ROOT_WRITABLE_OVERLAY || step->kind == ROOT_PAYLOAD_DOWNLOADS ||
	       (step->kind == ROOT_SCRATCH && machine_shares_place(step->place));
}

static bool is_made_in_guest(const struct root_step *step)
{
	return (step->kind == ROOT_SCRATCH && !is_shared_place(step)) ||
	       step->kind == ROOT_TERMINALS || step->kind == ROOT_PROC ||
	       step->kind == ROOT_WRITABLE_PART || step->kind == ROOT_OWN_FOLDER;
}

static bool is_beneath_shared_place(const struct root *whole, const struct root_step *step)
{
	const struct root_step *holder = root_holder(whole, step->target);
	return holder && (is_shared_place(holder) || is_beneath_shared_place(whole, holder));
}

/* The copy takes the step's descriptor and lists. */
static struct root_step *move_step(struct root_step *step, struct root *root, const char *prefix)
{
	AUTO_FREE char *target =
		mem_format("%s%s", prefix, *prefix && !step->target[1] ? "" : step->target);
	struct root_step *moved = root_add(root, step->kind, target, NULL);
	char *own_target = moved->target;
	*moved = *step;
	moved->target = own_target;
	step->text = NULL;
	step->fd = -1;
	step->hidden = step->layers = (struct list){0};
	return moved;
}

static void add_mount_point(const struct root_step *step, struct root *outer)
{
	AUTO_FREE char *target = mem_format(SPLIT_ROOT "%s", step->target);
	root_add(outer, ROOT_DIRECTORY, target, NULL);
}

static void share_place(struct root_step *step, struct root *outer, struct root *guest)
{
	struct root_step *share =
		root_add(guest, ROOT_SCRATCH, step->target, path_name(step->target));
	share->place = step->place;
	share->capacity = step->capacity;
	add_mount_point(step, outer);
	move_step(step, outer, "");
}

/* What the guest makes covers the shared tree, so a mount beneath it is fetched from there again.
 */
static void bind_again(const struct root_step *step, struct root *guest)
{
	AUTO_FREE char *source = mem_format(GUEST_SHARES "/" GUEST_ROOT_TAG "%s", step->target);
	struct root_step *bound = root_add(guest, ROOT_BIND, step->target, source);
	bound->on_file = step->on_file;
	bound->is_optional = step->is_optional;
}

/* In the guest, an image that can be written to is an overlay again, with the shared tree as its
 * one layer. */
static void add_top(const struct root *whole, struct root *guest)
{
	const struct root_step *image = root_image(whole);
	struct root_step *top = root_add(guest, ROOT_IMAGE, "/", GUEST_ROOT_TAG);
	bool has_changes = image && image->is_writable;
	for (size_t i = 0; i < whole->count; i++)
		has_changes |= whole->steps[i].kind == ROOT_WRITABLE_PART;
	if (!image || !has_changes)
		return;
	list_add(&top->layers, ".");
	top->place = image->place;
	top->capacity = image->capacity;
	top->is_writable = image->is_writable;
}

static void split_step(const struct root *whole, struct root_step *step, struct root *outer,
                       struct root *guest)
{
	const struct root_step *holder = root_holder(whole, step->target);
	bool is_covered = holder && (is_made_in_guest(holder) || holder->is_writable);
	if (step->kind == ROOT_IMAGE) {
		struct root_step *image = move_step(step, outer, SPLIT_ROOT);
		image->is_writable = false;
		image->capacity = IMAGE_NODES_SIZE;
	} else if (is_shared_place(step)) {
		share_place(step, outer, guest);
	} else if (is_beneath_shared_place(whole, step)) {
		move_step(step, outer, "");
	} else if (is_made_in_guest(step)) {
		add_mount_point(step, outer);
		move_step(step, guest, "");
	} else if (is_covered && step->kind < ROOT_BIND) {
		move_step(step, guest, "");
	} else {
		if (is_covered)
			bind_again(step, guest);
		move_step(step, outer, SPLIT_ROOT);
	}
}

void split_root(struct root *whole, struct root *outer, struct root *guest)
{
	/* Devices do not work on a share. The guest adds its own cgroup at the second path. */
	root_add(whole, ROOT_OWN_FOLDER, "/dev", NULL);
	root_add(outer, ROOT_DIRECTORY, SPLIT_ROOT "/sys/fs/cgroup", NULL);
	add_top(whole, guest);
	for (size_t i = 0; i < whole->count; i++)
		split_step(whole, &whole->steps[i], outer, guest);
	root_free(whole);
}

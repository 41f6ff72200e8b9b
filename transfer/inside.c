#include "transfer/inside.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/path.h"
#include "policy/paths.h"
#include "transfer/frame.h"
#include "transfer/receive.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define WRITABLE_PLACES "the sandbox can write to /tmp, its home and " ROOT_DOWNLOADS

/* The collector asks with two notices: the path, whose mode is one of these, and the name. To a
 * copy that goes in, the guest replies with a notice of the whole path. */
enum { ASKS_OUT, ASKS_IN, ASKS_IN_NEW_FOLDER };

/* One folder at a time, so that no link is followed. */
static int make_folder(int top, const char *path)
{
	AUTO_FREE char *above = path_parent(path);
	AUTO_CLOSE int dir = fd_open_resolving(top, above, O_PATH | O_DIRECTORY, INSIDE);
	if (dir == -ENOENT && make_folder(top, above) == 0)
		dir = fd_open_resolving(top, above, O_PATH | O_DIRECTORY, INSIDE);
	return dir < 0 || mkdirat(dir, path_name(path), 0755) < 0 ? -errno : 0;
}

static int open_target(int top, const struct inside_target *target, struct copy_destination *to,
                       char **whole, struct error *err)
{
	to->takes_links = true;
	if (target->makes_folder && make_folder(top, target->path) < 0)
		return error_system(err, "cannot make %s", target->path);
	TRY(destination_open(to, top, target->path, target->name, INSIDE, err));
	*whole = path_normalise(to->folder, to->name);
	return 0;
}

static int fill_target(int stream, struct copy_destination *to, const char *whole,
                       const struct copy_observer *observer, struct error *err)
{
	int result = receive_tree(stream, to, observer, err);
	if (result == -ENOSPC)
		return error_remedy(err, "%s gives it more",
		                    path_within(whole, ROOT_DOWNLOADS) ? "--max-download"
		                                                       : "--scratch");
	return result == -EROFS ? error_remedy(err, WRITABLE_PLACES) : result;
}

int inside_receive(int top, int stream, const struct inside_target *target,
                   const struct copy_observer *observer, char **whole, struct error *err)
{
	AUTO_COPY_DESTINATION struct copy_destination to = COPY_DESTINATION_NONE;
	TRY(open_target(top, target, &to, whole, err));
	return fill_target(stream, &to, *whole, observer, err);
}

static int serve(int top, int stream, struct error *err)
{
	struct frame path, name;
	TRY(frame_receive(stream, &path, NULL, err));
	TRY(frame_receive(stream, &name, NULL, err));
	if (path.mode == ASKS_OUT) {
		AUTO_TREE struct tree tree = {.dir = top, .shown = ""};
		TRY(tree_list(&tree, path.text[1] ? path.text + 1 : ".", err));
		return send_tree(stream, &tree, NULL, err);
	}
	struct inside_target target = {.path = path.text,
	                               .name = name.text,
	                               .makes_folder = path.mode == ASKS_IN_NEW_FOLDER};
	AUTO_COPY_DESTINATION struct copy_destination to = COPY_DESTINATION_NONE;
	AUTO_FREE char *whole = NULL;
	TRY(open_target(top, &target, &to, &whole, err));
	TRY(frame_send(stream, FRAME_NOTICE, 0, 0, whole, err));
	return fill_target(stream, &to, whole, NULL, err);
}

void inside_serve(int top, int stream)
{
	struct error err;
	if (serve(top, stream, &err) < 0)
		frame_fail(stream, &err);
}

static int ask(int guest, uint32_t what, const char *path, const char *name, struct error *err)
{
	if (strlen(path) >= PATH_MAX || strlen(name) >= PATH_MAX)
		return error_set(err, ENAMETOOLONG, "the path %.200s is too long", path);
	TRY(frame_send(guest, FRAME_NOTICE, what, 0, path, err));
	return frame_send(guest, FRAME_NOTICE, 0, 0, name, err);
}

/* The frames of one copy, on their way from `from` to `to`. */
struct passing {
	const struct inside_relay *relay;
	int from, to;
	char *data;
	uint64_t bytes;
};

static int refuse_malformed(struct error *err)
{
	return error_set(err, EPROTO, "the copy is malformed");
}

static int pass_data(struct passing *passing, const struct frame *frame, struct error *err)
{
	if (frame->kind != FRAME_DATA || !frame->size)
		return refuse_malformed(err);
	return frame_send_data(passing->to, passing->data, frame->size, err);
}

static int pass_file(struct passing *passing, const struct frame *entry, struct error *err)
{
	const struct copy_observer *observer = passing->relay->observer;
	struct frame frame;
	struct sha256_ctx hash;
	uint64_t before = passing->bytes;
	sha256_init(&hash);
	for (;;) {
		TRY(frame_receive(passing->from, &frame, passing->data, err));
		if (frame.kind == FRAME_HASH)
			break;
		if (frame.size > passing->relay->max_size - passing->bytes)
			return refuse_malformed(err);
		TRY(pass_data(passing, &frame, err));
		passing->bytes += frame.size;
		sha256_update(&hash, frame.size, (const uint8_t *)passing->data);
	}
	struct digest digest = digest_finish(&hash);
	if (strcmp(digest.hex, frame.text) != 0)
		return error_set(err, EIO, "a file has changed on its way: its SHA-256 differs");
	observer->file(observer->owner, entry->text, passing->bytes - before, digest.hex);
	return frame_send(passing->to, FRAME_HASH, 0, 0, digest.hex, err);
}

/* A link can go into a sandbox, and never out. */
static int pass_entry(struct passing *passing, const struct frame *entry, struct error *err)
{
	struct frame target;
	bool is_link = entry->kind == FRAME_LINK && passing->to == passing->relay->guest;
	if (entry->kind != FRAME_FILE && entry->kind != FRAME_FOLDER && !is_link)
		return refuse_malformed(err);
	if (entry->kind == FRAME_FILE && passing->relay->refuses_files)
		return error_set(err, EACCES, "%s", entry->text);
	TRY(frame_send(passing->to, entry->kind, entry->mode, entry->size, entry->text, err));
	if (!is_link)
		return entry->kind == FRAME_FILE ? pass_file(passing, entry, err) : 0;
	TRY(frame_receive(passing->from, &target, passing->data, err));
	return pass_data(passing, &target, err);
}

static int pass_all(const struct inside_relay *relay, int from, int to, const char *path,
                    struct error *err)
{
	AUTO_FREE char *data = mem_alloc(FRAME_MAX_DATA);
	struct passing passing = {.relay = relay, .from = from, .to = to, .data = data};
	struct frame frame;
	TRY(frame_receive(from, &frame, NULL, err));
	if (frame.size > relay->max_size)
		return error_set(err, EFBIG, INSIDE_TOO_LARGE, path, frame.size);
	for (size_t count = 1; frame.kind != FRAME_END; count++) {
		TRY(count > TREE_MAX_ENTRIES ? refuse_malformed(err)
		                             : pass_entry(&passing, &frame, err));
		TRY(frame_receive(from, &frame, NULL, err));
	}
	TRY(frame_send(to, FRAME_END, 0, 0, "", err));
	TRY(frame_receive(to, &frame, NULL, err));
	if (frame.kind != FRAME_END)
		return refuse_malformed(err);
	/* The copy is in place, whether or not the sender still hears of that. */
	frame_send(from, FRAME_END, 0, 0, "", &(struct error){0});
	return 0;
}

/* The guest's own places bound a copy that goes in. */
int inside_relay_in(const struct inside_relay *relay, const struct inside_target *target,
                    char **whole, struct error *err)
{
	struct inside_relay unbounded = *relay;
	struct frame reply;
	unbounded.max_size = UINT64_MAX;
	TRY(ask(relay->guest, target->makes_folder ? ASKS_IN_NEW_FOLDER : ASKS_IN, target->path,
	        target->name, err));
	TRY(frame_receive(relay->guest, &reply, NULL, err));
	*whole = mem_strdup(reply.text);
	return pass_all(&unbounded, relay->caller, relay->guest, target->path, err);
}

int inside_relay_out(const struct inside_relay *relay, const char *path, struct error *err)
{
	TRY(ask(relay->guest, ASKS_OUT, path, "", err));
	return pass_all(relay, relay->guest, relay->caller, path, err);
}

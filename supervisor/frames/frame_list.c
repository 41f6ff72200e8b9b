#include "supervisor/frames/frame_list.h"

#include "base/error.h"
#include "base/fd.h"

#include <stdio.h>
#include <string.h>
#include <tar.h>

enum { BLOCK = 512 };

/* libarchive would slow the start of every run, for this one header. */
struct tar_header {
	char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100];
	char magic[TMAGLEN], version[TVERSLEN], rest[247];
};

static size_t padding_of(size_t size)
{
	return -size % BLOCK;
}

static uint64_t size_in_archive(const struct frame *frame)
{
	return BLOCK + frame->image.length + padding_of(frame->image.length);
}

static void remove_frame(struct frame_list *frames, size_t index)
{
	struct frame *frame = &frames->items[index];
	frames->size -= size_in_archive(frame);
	buffer_free(&frame->image);
	memmove(frame, frame + 1, (--frames->count - index) * sizeof *frame);
}

void frame_list_add(struct frame_list *frames, struct frame frame, bool replaces_last)
{
	if (replaces_last && frames->count)
		remove_frame(frames, frames->count - 1);
	frames->items = mem_resize(frames->items, frames->count + 1, sizeof *frames->items);
	frames->items[frames->count++] = frame;
	frames->size += size_in_archive(&frame);
	while (frames->size > frames->max_size || frames->count > FRAME_LIST_MAX_FRAMES) {
		remove_frame(frames, 0);
		frames->dropped++;
	}
}

static struct tar_header make_header(const struct frame *frame, uint64_t number)
{
	struct tar_header header = {.mode = "0000600", .type = REGTYPE, .magic = TMAGIC};
	unsigned checksum = 0;
	snprintf(header.name, sizeof header.name, "%06lu-%lu.%s", number, frame->time_ms,
	         frame->is_png ? "png" : "jpg");
	snprintf(header.size, sizeof header.size, "%011o", (unsigned)frame->image.length);
	snprintf(header.time, sizeof header.time, "%011o", (unsigned)(frame->time_ms / 1000));
	memcpy(header.version, TVERSION, TVERSLEN);
	memset(header.checksum, ' ', sizeof header.checksum);
	for (size_t i = 0; i < sizeof header; i++)
		checksum += ((const unsigned char *)&header)[i];
	snprintf(header.checksum, sizeof header.checksum, "%06o", checksum & 0777777);
	return header;
}

int frame_list_write(const struct frame_list *frames, int fd)
{
	static const char zeros[2 * BLOCK];
	for (size_t i = 0; i < frames->count; i++) {
		const struct buffer *image = &frames->items[i].image;
		struct tar_header header = make_header(&frames->items[i], frames->dropped + i + 1);
		TRY(fd_write_all(fd, &header, sizeof header));
		TRY(fd_write_all(fd, image->data, image->length));
		TRY(fd_write_all(fd, zeros, padding_of(image->length)));
	}
	return fd_write_all(fd, zeros, sizeof zeros);
}

void frame_list_free(struct frame_list *frames)
{
	EACH (frame, *frames)
		buffer_free(&frame->image);
	mem_release(&frames->items);
	frames->count = frames->size = 0;
}

#include "supervisor/frames/reel.h"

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

static void remove_frame(struct reel *reel, size_t index)
{
	struct frame *frame = &reel->items[index];
	reel->size -= size_in_archive(frame);
	buffer_free(&frame->image);
	memmove(frame, frame + 1, (--reel->count - index) * sizeof *frame);
}

void reel_add(struct reel *reel, struct frame frame, bool replaces_last)
{
	if (replaces_last && reel->count)
		remove_frame(reel, reel->count - 1);
	reel->items = mem_resize(reel->items, reel->count + 1, sizeof *reel->items);
	reel->items[reel->count++] = frame;
	reel->size += size_in_archive(&frame);
	while (reel->size > reel->max_size || reel->count > REEL_MAX_FRAMES) {
		remove_frame(reel, 0);
		reel->dropped++;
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

int reel_write(const struct reel *reel, int fd)
{
	static const char zeros[2 * BLOCK];
	for (size_t i = 0; i < reel->count; i++) {
		const struct buffer *image = &reel->items[i].image;
		struct tar_header header = make_header(&reel->items[i], reel->dropped + i + 1);
		TRY(fd_write_all(fd, &header, sizeof header));
		TRY(fd_write_all(fd, image->data, image->length));
		TRY(fd_write_all(fd, zeros, padding_of(image->length)));
	}
	return fd_write_all(fd, zeros, sizeof zeros);
}

void reel_free(struct reel *reel)
{
	EACH (frame, *reel)
		buffer_free(&frame->image);
	mem_release(&reel->items);
	reel->count = reel->size = 0;
}

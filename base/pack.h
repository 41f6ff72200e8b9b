/* Sends plain data and descriptors from one process to another, over SOCK_SEQPACKET.
 *
 * Each pack_ function works in both directions: it appends its value to a pack that is being
 * written, and fills its value from one that has been received. So one function describes a struct
 * to both ends. A read past the end gives zeros and sets `failed`, which stays set. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

#include <stdint.h>

/* Starts as {0}, for writing. */
struct pack {
	bool is_received, failed;
	struct buffer bytes;
	/* A received pack owns these until they are read. One that is written only borrows them. */
	int *fds;
	size_t fd_count;
	/* How much of each has been read. */
	size_t bytes_read, fds_read;
};

#define AUTO_PACK AUTO(pack_free)

/* A number, or a struct of numbers: any value for which every bit pattern is valid. */
#define PACK(pack, value) pack_raw(pack, &(value), sizeof(value))
void pack_raw(struct pack *pack, void *value, size_t size);

void pack_flag(struct pack *pack, bool *flag);

/* Any bytes, or NULL. What is read is allocated, with a NUL after it. */
void pack_data(struct pack *pack, char **data, size_t *size);

/* A string, or NULL. */
void pack_text(struct pack *pack, char **text);
void pack_list(struct pack *pack, struct list *list);

/* How something has turned out: an errno and its sentence, or a `code` of 0 for success. Returns 0
 * or the negative errno. */
int pack_outcome(struct pack *pack, struct error *outcome);

/* A descriptor, or -1. */
void pack_fd(struct pack *pack, int *fd);

/* The length of an array, whose items the caller packs next. Reading allocates it, zeroed. */
#define PACK_LENGTH(pack, items, count) pack_length(pack, &(items), &(count), sizeof *(items))
void pack_length(struct pack *pack, void *items, size_t *count, size_t item_size);

/* Whether a received pack has been read exactly to its end. */
bool pack_is_finished(const struct pack *pack);

/* These two return a negative errno, and leave errno set as well: -EPIPE if the peer is gone. */
int pack_send(int socket, const struct pack *pack);
int pack_receive(int socket, size_t max_bytes, struct pack *pack);

void pack_free(struct pack *pack);

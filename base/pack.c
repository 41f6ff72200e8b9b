#include "base/pack.h"

#include "base/fd.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

/* A pack travels as datagrams of up to this much. Each starts with a byte that says if more follow.
 */
enum { DATAGRAM_BYTES = 65536, DATAGRAM_FDS = 250 };

union datagram_fds {
	struct cmsghdr header;
	char space[CMSG_SPACE(DATAGRAM_FDS * sizeof(int))];
};

static size_t bytes_left(const struct pack *pack)
{
	return pack->bytes.length - pack->bytes_read;
}

void pack_raw(struct pack *pack, void *value, size_t size)
{
	if (!pack->is_received) {
		buffer_add(&pack->bytes, value, size);
	} else if (size <= bytes_left(pack)) {
		memcpy(value, buffer_text(&pack->bytes) + pack->bytes_read, size);
		pack->bytes_read += size;
	} else {
		memset(value, 0, size);
		pack->failed = true;
	}
}

/* Returns `flag` when writing, and the sender's flag when reading. */
static bool exchange_flag(struct pack *pack, bool flag)
{
	uint8_t byte = flag;
	PACK(pack, byte);
	return byte;
}

/* Each item takes at least one byte, so a sender cannot make the reader allocate without bound. */
static size_t exchange_count(struct pack *pack, size_t count)
{
	PACK(pack, count);
	if (!pack->is_received || count <= bytes_left(pack))
		return count;
	pack->failed = true;
	return 0;
}

void pack_flag(struct pack *pack, bool *flag)
{
	*flag = exchange_flag(pack, *flag);
}

void pack_data(struct pack *pack, char **data, size_t *size)
{
	if (!exchange_flag(pack, *data))
		return;
	*size = exchange_count(pack, *size);
	if (pack->is_received)
		*data = mem_alloc(*size + 1);
	pack_raw(pack, *data, *size);
}

void pack_text(struct pack *pack, char **text)
{
	size_t size = *text ? strlen(*text) : 0;
	pack_data(pack, text, &size);
}

void pack_list(struct pack *pack, struct list *list)
{
	size_t count = exchange_count(pack, list->count);
	for (size_t i = 0; i < count && !pack->is_received; i++)
		pack_text(pack, &list->items[i]);
	for (size_t i = 0; i < count && pack->is_received && !pack->failed; i++) {
		AUTO_FREE char *item = NULL;
		pack_text(pack, &item);
		if (item)
			list_add(list, item);
		else
			pack->failed = true;
	}
}

int pack_outcome(struct pack *pack, struct error *outcome)
{
	PACK(pack, outcome->code);
	if (!outcome->code)
		return 0;
	AUTO_FREE char *text = pack->is_received ? NULL : mem_strdup(outcome->text);
	pack_text(pack, &text);
	snprintf(outcome->text, sizeof outcome->text, "%s", text ? text : "");
	return error_result(outcome);
}

static void add_fds(struct pack *pack, const void *fds, size_t count)
{
	pack->fds = mem_resize(pack->fds, pack->fd_count + count, sizeof *pack->fds);
	memcpy(pack->fds + pack->fd_count, fds, count * sizeof *pack->fds);
	pack->fd_count += count;
}

void pack_fd(struct pack *pack, int *fd)
{
	bool is_open = exchange_flag(pack, *fd >= 0);
	if (!pack->is_received) {
		if (is_open)
			add_fds(pack, fd, 1);
	} else if (is_open && pack->fds_read < pack->fd_count) {
		*fd = pack->fds[pack->fds_read++];
	} else {
		*fd = -1;
		pack->failed |= is_open;
	}
}

void pack_length(struct pack *pack, void *items, size_t *count, size_t item_size)
{
	*count = exchange_count(pack, *count);
	void *array = pack->is_received ? mem_alloc(*count * item_size) : NULL;
	if (array)
		memcpy(items, &array, sizeof array);
}

bool pack_is_finished(const struct pack *pack)
{
	return !pack->failed && !bytes_left(pack) && pack->fds_read == pack->fd_count;
}

int pack_send(int socket, const struct pack *pack)
{
	size_t bytes_sent = 0, fds_sent = 0;
	for (uint8_t more = true; more;) {
		size_t bytes = MIN(pack->bytes.length - bytes_sent, DATAGRAM_BYTES);
		size_t fds = MIN(pack->fd_count - fds_sent, DATAGRAM_FDS);
		more = bytes_sent + bytes < pack->bytes.length || fds_sent + fds < pack->fd_count;
		struct iovec parts[] = {{&more, 1},
		                        {(char *)buffer_text(&pack->bytes) + bytes_sent, bytes}};
		union datagram_fds control = {.header = {.cmsg_len = CMSG_LEN(fds * sizeof(int)),
		                                         .cmsg_level = SOL_SOCKET,
		                                         .cmsg_type = SCM_RIGHTS}};
		struct msghdr datagram = {.msg_iov = parts,
		                          .msg_iovlen = COUNT_OF(parts),
		                          .msg_control = &control,
		                          .msg_controllen =
		                                  fds ? CMSG_SPACE(fds * sizeof(int)) : 0};
		if (fds)
			memcpy(CMSG_DATA(&control.header), pack->fds + fds_sent, fds * sizeof(int));
		if (TEMP_FAILURE_RETRY(sendmsg(socket, &datagram, MSG_NOSIGNAL)) < 0)
			return -errno;
		bytes_sent += bytes;
		fds_sent += fds;
	}
	return 0;
}

int pack_receive(int socket, size_t max_bytes, struct pack *pack)
{
	int failure = 0;
	pack->is_received = true;
	for (uint8_t more = true; more;) {
		union datagram_fds control = {0};
		struct iovec parts[] = {
			{&more, 1}, {buffer_reserve(&pack->bytes, DATAGRAM_BYTES), DATAGRAM_BYTES}};
		struct msghdr datagram = {.msg_iov = parts,
		                          .msg_iovlen = COUNT_OF(parts),
		                          .msg_control = &control,
		                          .msg_controllen = sizeof control};
		ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &datagram, MSG_CMSG_CLOEXEC));
		if (size <= 0)
			return -(errno = size == 0 || errno == ECONNRESET ? EPIPE : errno);
		buffer_commit(&pack->bytes, (size_t)size - 1);
		if (control.header.cmsg_level == SOL_SOCKET &&
		    control.header.cmsg_type == SCM_RIGHTS)
			add_fds(pack, CMSG_DATA(&control.header),
			        (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
		if (datagram.msg_flags & MSG_TRUNC || pack->bytes.length > max_bytes)
			return -(errno = EMSGSIZE);
		/* The rest is still read, so that the next pack starts in the right place. */
		if (datagram.msg_flags & MSG_CTRUNC)
			failure = EMFILE;
	}
	return -(errno = failure);
}

void pack_free(struct pack *pack)
{
	while (pack->is_received && pack->fds_read < pack->fd_count)
		fd_close(&pack->fds[pack->fds_read++]);
	mem_release(&pack->fds);
	buffer_free(&pack->bytes);
	*pack = (struct pack){0};
}

/* Covers: vm/mux/mux.c vm/helper/commands.c */
#include "base/fd.h"
#include "base/list.h"
#include "base/message.h"
#include "helpers/recorder/arguments.h"
#include "protocol/init.h"
#include "tests/fuzz/fuzz.h"
#include "vm/helper/commands.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_LINES = 80, COMMANDS = 2, STREAMS = 3, MAX_MESSAGES = 6 };

/* The ends that the front, the recorders and the guest would have. */
struct far_ends {
	int guest, channels[COMMANDS], calls[COMMANDS], streams[STREAMS];
	unsigned message_counts[COMMANDS];
};

static void make_pair(int type, int *near, int *far)
{
	int pair[2];
	REQUIRE(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, pair) == 0);
	*near = pair[0];
	*far = pair[1];
}

/* A line is a letter for a frame's kind, the digits of its id and value, and its text. After "*",
 * the text is padded to the size that a digit chooses. Any other line is sent raw. */
static void send_line(int guest, const char *line)
{
	static const uint32_t sizes[] = {sizeof(struct guest_usage), 72, 100, GUEST_MAX_CLAIM_SIZE};
	size_t length = strlen(line);
	if (length < 3 || *line < 'a' || *line > 'z') {
		send(guest, line, length, MSG_NOSIGNAL);
		return;
	}
	AUTO_FREE char *frame = mem_alloc(GUEST_MAX_CLAIM_SIZE + length + 16);
	uint32_t head[] = {(uint32_t)(line[0] - 'a'), (uint32_t)(line[1] - '0'),
	                   (uint32_t)(line[2] - '0'), (uint32_t)length - 3};
	if (line[3] == '*')
		head[3] = sizes[(unsigned char)line[4] % COUNT_OF(sizes)];
	memcpy(frame, head, sizeof head);
	memcpy(frame + sizeof head, line + 3, length - 2);
	send(guest, frame, sizeof head + head[3], MSG_NOSIGNAL);
}

static void check_messages(struct far_ends *far, size_t number)
{
	struct message message;
	for (int fd = -1; message_receive(far->channels[number], &message, &fd, 0) > 0;) {
		REQUIRE(++far->message_counts[number] <= MAX_MESSAGES);
		REQUIRE(message.type == MESSAGE_FAILED ||
		        (message.type >= INIT_BUILT && message.type <= INIT_EXITED));
		REQUIRE(message.number[INIT_VALUE] >= 0 &&
		        message.number[INIT_VALUE] <= UINT16_MAX);
		REQUIRE((message.type == INIT_EXEC_FAILED || !strpbrk(message.text, "\033\n\r")) &&
		        (fd < 0 || message.type == INIT_STARTING));
		if (fd >= 0)
			far->calls[number] = fd;
	}
}

static void answer_call(struct commands *commands, struct far_ends *far, size_t number)
{
	AUTO_FREE char *bytes = mem_resize(NULL, GUEST_MAX_CLAIM_SIZE, 1);
	AUTO(arguments_free) struct program_call program = {0};
	struct seccomp_data call;
	ssize_t size = recv(far->calls[number], bytes, GUEST_MAX_CLAIM_SIZE, MSG_DONTWAIT);
	if (size <= 0)
		return;
	bytes = mem_resize(bytes, (size_t)size, 1);
	if (arguments_decode(bytes, (size_t)size, &call, &program))
		send(far->calls[number], &(int32_t){0}, sizeof(int32_t), MSG_NOSIGNAL);
	else
		fd_close(&far->calls[number]);
	commands_take_answer(commands, &commands->items[number]);
}

/* The first stream has bytes for the guest, nobody reads the second, and the third is closed. */
static void open_ends(struct commands *commands, struct far_ends *far)
{
	int near;
	for (uint32_t i = 0; i < COMMANDS; i++) {
		make_pair(SOCK_SEQPACKET, &near, &far->channels[i]);
		REQUIRE(commands_add(commands, i, near, IGNORED) == 0);
	}
	for (uint32_t i = 0; i < STREAMS; i++) {
		make_pair(SOCK_STREAM, &near, &far->streams[i]);
		mux_attach(commands->mux, i + 1, near);
	}
	REQUIRE(write(far->streams[0], "input", 5) == 5);
	fd_close(&far->streams[2]);
}

/* Whatever a guest sends, the front gets a few well-formed messages, and nothing waits or grows. */
FUZZ(input)
{
	struct far_ends far = {.calls = {-1, -1}};
	AUTO_CLOSE int port = -1;
	AUTO_CLOSE int usage = fd_from_memory("", 0);
	AUTO_LIST struct list lines = list_split(buffer_text(input), "\n");
	struct commands commands = {.usage = usage};
	signal(SIGPIPE, SIG_IGN);
	make_pair(SOCK_STREAM, &port, &far.guest);
	commands.mux = mux_new(&(struct mux_spec){.input = port,
	                                          .output = port,
	                                          .max_size = GUEST_MAX_CLAIM_SIZE,
	                                          .take = commands_take_frame,
	                                          .owner = &commands});
	open_ends(&commands, &far);
	int result = 0;
	for (size_t i = 0; i < lines.count && i < MAX_LINES && result == 0; i++) {
		send_line(far.guest, lines.items[i]);
		do
			result = mux_turn(commands.mux, NULL, 0, 0, IGNORED);
		while (result == 0 && fd_wait(port, POLLIN, 0) == 0);
		for (size_t number = 0; number < COMMANDS; number++) {
			check_messages(&far, number);
			answer_call(&commands, &far, number);
		}
	}
	fd_close(&far.guest);
	REQUIRE(result == 0 || result == -EPROTO);
	REQUIRE(lseek(usage, 0, SEEK_END) <= (off_t)sizeof(struct guest_usage));
	if (result == 0 && mux_turn(commands.mux, NULL, 0, 0, IGNORED) == 0)
		mux_is_finished(commands.mux);
	mux_free(&commands.mux);
	for (uint32_t i = 0; i < COMMANDS; i++) {
		commands_remove(&commands, i);
		fd_close(&far.channels[i]);
		fd_close(&far.calls[i]);
	}
	for (size_t i = 0; i < STREAMS; i++)
		fd_close(&far.streams[i]);
}

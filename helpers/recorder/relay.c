#include "helpers/recorder/relay.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/units.h"
#include "helpers/common/confine.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/ttydefaults.h>
#include <termios.h>
#include <unistd.h>

enum {
	CHUNK = 128 * KIB,
	DEFAULT_PIPE_SIZE = 64 * KIB,
	WIDE_PIPE_SIZE = MIB,
	STACK_SIZE = 512 * KIB,
	BACKGROUND_RETRY_MS = 200,
	/* For a process that is just ending, as in `command > >(tee file)`. */
	LAST_OUTPUT_MS = 50,
	TERMINAL_MAX_LINE = 4095
};

/* The buffer is on the heap because -fstack-clash-protection would touch each of its pages. */
static char *new_chunk(void)
{
	return mem_resize(NULL, CHUNK, 1);
}

static _Noreturn void fail(const char *what)
{
	struct error err;
	error_fill(&err, 0, "%s", what);
	message_fail(HELPER_CHANNEL, &err);
}

/* From the result of a write. A terminal that has hung up gives EIO. */
static bool has_no_reader(int result, bool is_terminal)
{
	return result == -EPIPE || result == -ECONNRESET || (result == -EIO && is_terminal);
}

/* Returns the number of bytes, or 0 at the end. */
static size_t read_input(const struct relay *relay, char *chunk)
{
	for (int fd = relay->from;;) {
		fd_wait(fd, POLLIN, -1);
		if (relay->abandoned)
			return 0;
		ssize_t size = read(fd, chunk, CHUNK);
		if (size >= 0)
			return (size_t)size;
		/* A background job gets EIO from its terminal until it is in the foreground. */
		if (errno == EIO && fd_wait(fd, 0, 0) < 0)
			clock_sleep_ms(BACKGROUND_RETRY_MS);
		/* Under nohup the input is not open for reading. A terminal may have hung up. */
		else if (errno == EBADF || (errno == EIO && relay->at_terminal))
			return 0;
		else if (errno != EAGAIN && errno != EINTR)
			fail("cannot read standard input");
	}
}

/* A terminal in canonical mode truncates long lines. `*length` is that of the line so far. */
static bool would_truncate_line(int terminal, const char *chunk, size_t size, size_t *length)
{
	/* The kernel's termios is a prefix of glibc's. tcgetattr() is avoided because its ioctl
	 * differs between glibc versions, and the seccomp filter must name it. A guest's
	 * terminal is behind a socket, and may be in either mode. */
	struct termios modes;
	bool is_canonical =
		ioctl(terminal, TCGETS, &modes) < 0 ? errno == ENOTTY : modes.c_lflag & ICANON;
	for (size_t i = 0; i < size; i++) {
		bool ends =
			!is_canonical || chunk[i] == '\n' || chunk[i] == '\r' || chunk[i] == CEOF;
		*length = ends ? 0 : *length + 1;
		if (*length > TERMINAL_MAX_LINE)
			return true;
	}
	return false;
}

static void *carry_input(void *argument)
{
	const struct relay *relay = argument;
	AUTO_FREE char *chunk = new_chunk();
	bool line_open = false;
	for (size_t size, length = 0; (size = read_input(relay, chunk));) {
		if (relay->terminal && !relay->at_terminal &&
		    would_truncate_line(relay->to, chunk, size, &length))
			message_fail(HELPER_CHANNEL,
			             &(struct error){.text = "standard input has a line of over "
			                                     "4095 bytes, which a terminal would "
			                                     "cut; leave out -t to pipe data"});
		int result = fd_write_all(relay->to, chunk, size);
		if (has_no_reader(result, relay->terminal))
			break;
		if (result < 0)
			fail("cannot pass standard input on");
		line_open = chunk[size - 1] != '\n';
	}
	/* On a terminal, the first end-of-file character only ends an open line. */
	if (relay->terminal)
		fd_write_all(relay->to, (char[]){CEOF, CEOF}, line_open ? 2 : 1);
	close(relay->to);
	return NULL;
}

/* Returns whether the relay is to hand over. Until then, `*deadline` is 0 while the command runs.
 */
static bool await_output_or_handover(const struct relay *relay, uint64_t *deadline)
{
	struct pollfd sources[] = {{relay->from, POLLIN}, {relay->handover->signal, POLLIN}};
	if (!*deadline && poll(sources, COUNT_OF(sources), -1) > 0 && sources[1].revents)
		*deadline = clock_monotonic_ms() + LAST_OUTPUT_MS;
	uint64_t now = clock_monotonic_ms();
	return *deadline &&
	       (now >= *deadline || fd_wait(relay->from, POLLIN, (int)(*deadline - now)) < 0);
}

/* All that the command itself has written is in the pipe by now, and still goes to the caller. */
static int hand_over(struct relay *relay, char *chunk)
{
	const struct handover *handover = relay->handover;
	int waiting = 0;
	TRY(ioctl(relay->from, FIONREAD, &waiting) < 0 ? -errno : 0);
	for (ssize_t size; waiting > 0; waiting -= (int)size) {
		if ((size = read(relay->from, chunk, (size_t)MIN(waiting, CHUNK))) <= 0)
			return -EIO;
		TRY(output_pass(&relay->output, chunk, (size_t)size, relay->to));
	}
	TRY(output_pass(&relay->output, chunk, 0, relay->to));
	close(relay->to);
	relay->to = handover->to;
	relay->output.closes = false;
	relay->handover = NULL;
	handover->done(handover->owner);
	return 0;
}

static void *carry_output(void *argument)
{
	struct relay *relay = argument;
	AUTO_FREE char *chunk = new_chunk();
	int result = 0;
	bool widened = false;
	uint64_t deadline = 0;
	for (ssize_t size = 1; result == 0 && size > 0;) {
		if (relay->handover && await_output_or_handover(relay, &deadline)) {
			result = hand_over(relay, chunk);
			continue;
		}
		size = read(relay->from, chunk, CHUNK);
		if (size < 0 && !relay->terminal)
			_exit(EXIT_REFUSED);
		/* Larger pipes mean fewer switches between processes, and only a busy stream needs
		 * them. */
		if (size >= DEFAULT_PIPE_SIZE && !widened) {
			fcntl(relay->from, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
			widened = true;
		}
		result = output_pass(&relay->output, chunk, size > 0 ? (size_t)size : 0, relay->to);
	}
	if (result < 0 && !has_no_reader(result, relay->at_terminal))
		fail(relay->is_for_errors ? "cannot write to standard error"
		                          : "cannot write to standard output");
	/* Closing a pipe gives its writer SIGPIPE. For a pty, init sends one. */
	if (result < 0 && relay->terminal)
		message_post(HELPER_CHANNEL, RECORDER_UNREAD, 0, "");
	close(relay->from);
	if (relay->output.closes)
		close(relay->to);
	if (relay->handover)
		relay->handover->done(relay->handover->owner);
	return NULL;
}

static int start(struct relay *relay, void *(*carry)(void *), struct error *err)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	int failure = pthread_create(&relay->thread, &attributes, carry, relay);
	pthread_attr_destroy(&attributes);
	errno = failure;
	return failure ? error_system(err, "the recorder cannot start a thread") : 0;
}

int relay_start_input(struct relay *relay, struct error *err)
{
	return start(relay, carry_input, err);
}

int relay_start_output(struct relay *relay, struct error *err)
{
	return start(relay, carry_output, err);
}

void relay_finish(struct relay *relay)
{
	pthread_join(relay->thread, NULL);
}

bool relay_has_finished(struct relay *relay)
{
	return pthread_tryjoin_np(relay->thread, NULL) == 0;
}

#include "supervisor/approvals/prompt.h"

#include "base/fd.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Ends any half-sent escape, and resets colours, character sets, wrapping and pasting. */
#define RESET "\x18\x1b\\\x1b[!p\x1b[0m\x0f\x1b(B\x1b[?7h\x1b[?2004l\x1b]104\a\x1b]110\a\x1b]111\a"

/* The descriptor does not block, so a terminal that has stopped cannot hold up the supervisor. */
static bool show(int fd, const char *text)
{
	return write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

bool prompt_open(struct prompt *prompt, const char *text)
{
	AUTO_CLOSE int fd = open("/dev/tty", O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || tcgetpgrp(fd) != getpgrp() || tcgetattr(fd, &prompt->modes) < 0)
		return false;
	recorder_suspend(prompt->recorder, true);
	struct termios plain = prompt->modes;
	plain.c_iflag |= ICRNL;
	plain.c_oflag |= OPOST | ONLCR;
	plain.c_lflag |= ICANON | ECHO | ISIG;
	AUTO_FREE char *whole = mem_format(RESET "\n%s\nApprove? [y/N] ", text);
	prompt->fd = fd_take(&fd);
	if (tcsetattr(prompt->fd, TCSANOW, &plain) == 0 && tcflush(prompt->fd, TCIFLUSH) == 0 &&
	    show(prompt->fd, whole))
		return true;
	prompt_close(prompt, "");
	return false;
}

int prompt_read(const struct prompt *prompt)
{
	char line[256] = "";
	if (read(prompt->fd, line, sizeof line - 1) < 0 && errno == EAGAIN)
		return -EAGAIN;
	AUTO_FREE char *word = text_trim(line);
	return strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0;
}

void prompt_repeat(const struct prompt *prompt)
{
	show(prompt->fd, "The question has just changed; read it again.\nApprove? [y/N] ");
}

void prompt_close(struct prompt *prompt, const char *outcome)
{
	if (prompt->fd < 0)
		return;
	AUTO_FREE char *line = mem_format("paddock: %s\n", outcome);
	show(prompt->fd, line);
	tcflush(prompt->fd, TCIFLUSH);
	tcsetattr(prompt->fd, TCSANOW, &prompt->modes);
	fd_close(&prompt->fd);
	recorder_suspend(prompt->recorder, false);
}

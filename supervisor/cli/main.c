#include "base/text.h"
#include "sandbox/host/host.h"
#include "supervisor/caller/caller.h"
#include "supervisor/caller/mode.h"
#include "supervisor/caller/say.h"
#include "supervisor/cli/command.h"
#include "supervisor/record/parser.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const struct command *const commands[] = {
	&command_run,     &command_job,     &command_open,  &command_exec,    &command_cp,
	&command_diff,    &command_network, &command_close, &command_wait,    &command_connect,
	&command_mcp,     &command_ps,      &command_logs,  &command_inspect, &command_stop,
	&command_kill,    &command_watch,   &command_pause, &command_resume,  &command_approvals,
	&command_approve, &command_deny,    &command_check, &command_learn,   &command_doctor,
	&command_mode,    &command_metrics, &command_image, &command_gc,
};

#define OWN "own"
#define OWN_SUMMARY "Run a command such as ps, exec or stop on the sudo user's own jobs only"

static int print_overview(FILE *out)
{
	fputs("Usage: paddock COMMAND [OPTIONS]\n\n"
	      "Runs a browser agent or generated code in a sandbox that exists for that run "
	      "alone.\n\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fprintf(out, "  %-10s %s\n", OWN, OWN_SUMMARY);
	fputs("\n`paddock COMMAND --help` lists a command's options; `paddock --version` prints "
	      "the\n"
	      "version. The manual is paddock(8) and paddock-profile(5).\n",
	      out);
	return out == stdout ? 0 : EXIT_REFUSED;
}

static int print_help(const struct command *command)
{
	printf("Usage: paddock %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
	options_print_help(command->options);
	return 0;
}

static int check_usage(const struct command *command, const struct arguments *arguments,
                       struct error *err)
{
	size_t count = arguments->operands.count;
	if (count < command->min_operands || count > command->max_operands)
		return error_invalid(err, "usage: paddock %s %s", command->name, command->usage);
	if (command->need == NEEDS_ROOT && host_current()->is_rootless)
		return error_set(err, EPERM, "`paddock %s` needs root; run it with sudo",
		                 command->name);
	return command->need == NEEDS_A_MODE || command->need == NEEDS_ROOT ? mode_check(err) : 0;
}

/* `line` is the whole command line, and `argv` what follows the command's name there. */
static int perform(const struct command *command, char **line, char **argv, uid_t only_of)
{
	struct error err;
	AUTO_ARGUMENTS struct arguments arguments = {.only_of = only_of};
	int parsed = options_parse(command->options, argv, command->command_at, &arguments, &err);
	if (parsed == 0 && arguments.wants_help)
		return print_help(command);
	if (command->need == NEEDS_A_MODE || command->need == TRIES_A_MODE)
		mode_enter(line);
	if (parsed < 0 || check_usage(command, &arguments, &err) < 0)
		return command->refuse ? command->refuse(&arguments, &err) : say_error(&err);
	return command->perform(&arguments);
}

/* sudoers can grant this one word with any arguments. */
static int dispatch_own(char **line)
{
	char **argv = line + 2;
	struct owner caller = caller_owner();
	if (*argv && (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0))
		return puts("Usage: paddock " OWN " COMMAND [OPTIONS]\n\n" OWN_SUMMARY ".") < 0
		               ? EXIT_REFUSED
		               : 0;
	if (!caller.uid || caller.uid == OWNER_UNCHANGED.uid) {
		say("`paddock " OWN "` is for a user who calls it through sudo; root and rootless "
		    "runs need no such word");
		return EXIT_REFUSED;
	}
	AUTO_LIST struct list names = {0};
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (!commands[i]->for_submitters)
			continue;
		if (*argv && strcmp(commands[i]->name, *argv) == 0)
			return perform(commands[i], line, argv + 1, caller.uid);
		list_add(&names, commands[i]->name);
	}
	AUTO_FREE char *choices = list_join(&names, "|");
	say("usage: paddock " OWN " %s [OPTIONS]", choices);
	return EXIT_REFUSED;
}

static int dispatch(char **line)
{
	char **argv = line + 1;
	if (strcmp(argv[0], OWN) == 0)
		return dispatch_own(line);
	bool help = strcmp(argv[0], "help") == 0 || strcmp(argv[0], "--help") == 0 ||
	            strcmp(argv[0], "-h") == 0;
	if (help && !argv[1])
		return print_overview(stdout);
	if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "version") == 0)
		return puts("paddock " PADDOCK_VERSION) < 0 ? EXIT_REFUSED : 0;
	if (help && strcmp(argv[1], OWN) == 0)
		return dispatch_own((char *[]){line[0], OWN, "--help", NULL});
	struct nearest nearest = {.wrong = argv[help]};
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcmp(commands[i]->name, nearest.wrong) == 0)
			return help ? print_help(commands[i])
			            : perform(commands[i], line, argv + 1, 0);
		text_offer(&nearest, commands[i]->name);
	}
	say("unknown command \"%.80s\"; the nearest is %s, and --help lists all", nearest.wrong,
	    nearest.best);
	return EXIT_REFUSED;
}

/* Otherwise a file that Paddock opens could become a standard stream. */
static bool open_missing_streams(void)
{
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return false;
	return true;
}

int main(int argc, char **argv)
{
	if (!open_missing_streams())
		return EXIT_REFUSED;
	umask(022);
	json_setup();
	mode_choose();
	int status = argc < 2 ? print_overview(stderr) : dispatch(argv);
	parser_stop();
	if (fflush(stdout) != 0) {
		say("cannot write to standard output: %s", strerror(errno));
		return EXIT_REFUSED;
	}
	return status;
}

#include "supervisor/advice/trials.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "netns/listeners.h"
#include "supervisor/advice/findings.h"
#include "supervisor/common/host_command.h"
#include "supervisor/outputs/checks.h"
#include "supervisor/plan/machine.h"
#include "supervisor/record/parser.h"
#include "supervisor/workload/browser.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The run's messages would repeat what its result says. */
static const char launcher[] =
	"cd \"$PADDOCK_STATE_DIR\" && printf %s \"$1\" >profile.json && "
	"exec \"$0\" run -q --result result.json $3 ${4:+--cgroup-parent \"$4\"} "
	"-p profile.json bash -c \"$2\" "
	"2>/dev/null";

#define MOCK_REPLY "HTTP/1.1 200 OK\r\nContent-Length: 9\r\nConnection: close\r\n\r\nthe mock\n"

enum { TRIAL_MS = 180000 };

struct trial {
	const char *check;
	/* JSON, and a script for bash. */
	const char *profile, *script;
	bool publishes;
	uint64_t exit_code;
	/* The detail if it passes, and if the script ends with another status. */
	const char *praise, *otherwise;
	/* A failure whose detail has this text means only that something optional is missing. */
	const char *if_absent;
};

static const struct trial kill_trial = {
	.check = "kill switch",
	.profile = "{}",
	.script = "trap '' TERM; setsid sleep 60 & echo; sleep 60",
	.exit_code = 128 + SIGQUIT,
	.otherwise = "a shell does not run in the sandbox",
};

static const struct trial output_trial = {
	.check = "outputs",
	.profile = "{\"outputs\": [{\"match\": \"a.txt\", \"required\": true, \"check\": "
		   "[\"grep\", \"-q\", \"kept\"]}]}",
	.script = "echo kept | tee /downloads/a.txt",
	.publishes = true,
	.praise = "a file passed its check and was published",
	.otherwise = "the payload cannot write to /downloads",
};

static const struct trial schema_trial = {
	.check = "schema validator",
	.profile = "{\"outputs\": [{\"match\": \"a.json\", \"required\": true, \"schema\": "
		   "\"schema.json\"}]}",
	.script = "echo '[1]' >/downloads/a.json",
	.praise = "a file passed its schema",
	.otherwise = "the payload cannot write to /downloads",
	.if_absent = CHECKS_NO_VALIDATOR,
};

static const struct trial browser_trial = {
	.check = "Chromium's sandbox",
	.profile = "{\"extends\": \"browser\"}",
	.script =
		"$PADDOCK_BROWSER --headless --allow-chrome-scheme-url --dump-dom chrome://sandbox "
		"2>/dev/null | grep -q 'are adequately'",
	.praise = "it reports itself adequately sandboxed",
	.otherwise = "it did not report itself adequately sandboxed; see why with `paddock run -p "
		     "browser --explain -- sh -c '$PADDOCK_BROWSER "
		     "--headless --dump-dom about:blank'`",
	.if_absent = BROWSER_NOT_FOUND,
};

static const struct trial kvm_trial = {
	.check = "virtual machine",
	.profile = "{\"isolation\": \"vm\"}",
	.script = "true",
	.praise = "one booted under KVM, and ran a command",
	.otherwise = "a shell does not run in it",
	.if_absent = MACHINE_NO_KVM,
};

/* The trial stays root, or in a rootless Paddock's namespace. */
static int start(const struct trial *trial, const struct doctor_options *options,
                 struct child *child, struct error *err)
{
	AUTO_FREE char *self = file_read_link("/proc/self/exe");
	AUTO_HOST_COMMAND struct host_command command = {
		.keeps_ids = true,
		.words = list_of("/bin/sh", "-c", launcher, self ? self : "paddock", trial->profile,
	                         trial->script, trial->publishes ? "--out=out" : "",
	                         options->cgroup_parent, NULL)};
	AUTO_CLOSE int no_input = fd_from_memory("", 0);
	for (char **entry = environ; *entry; entry++)
		list_add(&command.environment, *entry);
	return host_command_start(&command, no_input, STDERR_FILENO, child, err);
}

static int finish(const struct trial *trial, struct child *child,
                  const struct doctor_options *options, struct error *err)
{
	AUTO_JSON cJSON *result = NULL;
	AUTO_FREE char *path = path_join(options->state_dir, "result.json");
	fd_wait(child->pidfd, POLLIN, TRIAL_MS);
	host_command_finish(child);
	TRY(parser_read(AT_FDCWD, path, &result, err));
	unlink(path);
	if (json_count(result, "exit_code") == trial->exit_code)
		return 0;
	bool script_failed = strcmp(json_text(result, "reason", ""), "exited") == 0;
	return error_invalid(err, "%s",
	                     script_failed ? trial->otherwise : json_text(result, "detail", ""));
}

static void try_plainly(cJSON *findings, const struct trial *trial,
                        const struct doctor_options *options)
{
	struct error err;
	struct child child = CHILD_NONE;
	bool works = start(trial, options, &child, &err) == 0 &&
	             finish(trial, &child, options, &err) == 0;
	if (!works && trial->if_absent && strstr(err.text, trial->if_absent))
		findings_add(findings, trial->check, FINDING_WARNING, err.text);
	else
		findings_conclude(findings, trial->check, works ? NULL : &err, trial->praise);
}

static bool try_kill_switch(cJSON *findings, const struct doctor_options *options)
{
	struct error err;
	struct child child = CHILD_NONE;
	if (start(&kill_trial, options, &child, &err) < 0)
		return findings_conclude(findings, kill_trial.check, &err, NULL);
	fd_wait(child.channel, POLLIN, TRIAL_MS);
	uint64_t began = clock_monotonic_ms();
	kill(child.pid, SIGQUIT);
	bool works = finish(&kill_trial, &child, options, &err) == 0;
	AUTO_FREE char *praise = mem_format("a run that ignores TERM was gone in %s",
	                                    units_time_text(clock_monotonic_ms() - began).text);
	return findings_conclude(findings, kill_trial.check, works ? NULL : &err, praise);
}

/* Answers one request, unless the run ends without making it. */
static void serve_mock(int listener, const struct child *run)
{
	struct pollfd sources[] = {{listener, POLLIN}, {run->pidfd, POLLIN}};
	char request[4096];
	if (poll(sources, COUNT_OF(sources), TRIAL_MS) <= 0 || !sources[0].revents)
		return;
	AUTO_CLOSE int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (client >= 0 && fd_wait(client, POLLIN, TRIAL_MS) == 0 &&
	    read(client, request, sizeof request) > 0)
		send(client, MOCK_REPLY, strlen(MOCK_REPLY), MSG_NOSIGNAL);
}

/* The mock is on the host's loopback. The request rule makes the gate parse what it carries. */
static int try_gate(const struct doctor_options *options, struct error *err)
{
	uint16_t port = 0;
	AUTO_CLOSE int listener = listeners_open_published(&port, err);
	TRY(listener);
	AUTO_FREE char *profile = mem_format(
		"{\"network\": {\"resolve\": {\"doctor.test\": \"127.0.0.1\"}, \"allow\": "
		"[{\"host\": \"http://doctor.test:%u\", \"requests\": [\"allow GET /\"]}]}}",
		port);
	AUTO_FREE char *script =
		mem_format("exec 3<>/dev/tcp/doctor.test/%u && printf 'GET / HTTP/1.1\\r\\nHost: "
	                   "doctor.test:%u\\r\\n\\r\\n' >&3 && grep -q 'the mock' <&3",
	                   port, port);
	const struct trial trial = {.profile = profile,
	                            .script = script,
	                            .otherwise = "a request did not reach a mock site on the "
	                                         "host's loopback; a firewall may be in the way"};
	struct child child = CHILD_NONE;
	TRY(start(&trial, options, &child, err));
	serve_mock(listener, &child);
	return finish(&trial, &child, options, err);
}

static void try_machine(cJSON *findings, const struct doctor_options *options)
{
	struct trial trial = kvm_trial;
	if (options->emulates) {
		trial.profile = "{\"isolation\": \"vm\", \"vm\": {\"emulate\": true}}";
		trial.praise = "one booted under emulation, and ran a command";
	}
	AUTO_FREE char *kernel_dir = machine_kernel_dir();
	if (file_exists(AT_FDCWD, kernel_dir))
		try_plainly(findings, &trial, options);
	else
		findings_add(findings, trial.check, FINDING_WARNING,
		             "none is set up; for --isolation vm, " MACHINE_NOT_INSTALLED);
}

void trials_run(cJSON *findings, const struct doctor_options *options, bool tries_browser)
{
	static const char schema[] = "{\"type\": \"array\"}";
	struct error err;
	if (!try_kill_switch(findings, options))
		return;
	findings_conclude(findings, "gate", try_gate(options, &err) < 0 ? &err : NULL,
	                  "it answered a look-up, and carried a request to a mock site");
	try_plainly(findings, &output_trial, options);
	AUTO_FREE char *path = path_join(options->state_dir, "schema.json");
	file_create(AT_FDCWD, path, 0600, schema, strlen(schema));
	try_plainly(findings, &schema_trial, options);
	if (tries_browser)
		try_plainly(findings, &browser_trial, options);
	try_machine(findings, options);
}

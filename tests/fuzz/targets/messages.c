/* Covers: base/message.c supervisor/record/traffic.c supervisor/run/spending.c */
#include "base/fd.h"
#include "supervisor/approvals/approvals.h"
#include "supervisor/run/deadline.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/network.h"
#include "supervisor/run/watch.h"
#include "tests/fuzz/fuzz.h"
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* A line is a type, eight numbers of a byte each, and a text. Some bytes stand for extremes. */
static void send_line(int socket, const char *line)
{
	struct message message = {0};
	int64_t *field = &message.type;
	for (size_t i = 0; i <= COUNT_OF(message.number) && *line; i++, line++) {
		*field = *line == '<' ? INT64_MIN : *line == '>' ? INT64_MAX : *line - '0';
		field = message.number + i;
	}
	snprintf(message.text, sizeof message.text, "%s", line);
	if (message.type == '~' - '0')
		send(socket, line, strlen(line) + 1, 0);
	else if (message.type == '!' - '0')
		message_post(socket, MESSAGE_LIMIT, message.number[0], line);
	else
		message_send(socket, &message, message.number[7] == 1 ? socket : -1);
}

static void take(struct run *run, int socket)
{
	struct message message;
	AUTO_CLOSE int fd = -1;
	if (message_receive(socket, &message, run->approvals.asked % 2 ? NULL : &fd,
	                    MSG_DONTWAIT) <= 0)
		return;
	if (message.type >= MESSAGE_PROGRAM)
		loop_take_from_recorder(run, &message);
	else
		network_take_from_gate(run, &message);
}

static void report(struct run *run)
{
	AUTO_LIST struct list rules = traffic_rules(&run->network.traffic);
	AUTO_JSON cJSON *again = NULL;
	traffic_store(&run->network.traffic, json_get(run->result, "network"));
	traffic_describe(&run->network.traffic, &run->remarks);
	result_end(run->result, &run->ending, 0);
	AUTO_FREE char *text = json_format(run->result, false);
	REQUIRE(json_parse(text, &again, IGNORED) == 0 &&
	        cJSON_IsNumber(json_get(again, "api.usd")));
}

/* Whatever a helper that has been taken over sends, the supervisor lives and its result is JSON. */
FUZZ(input)
{
	int pair[2];
	char folder[] = "/dev/shm/paddock-fuzz-XXXXXX";
	AUTO_JSON cJSON *profile = cJSON_Parse("{\"budget\":{\"turns\":1}}");
	struct run run = {
		.options = &(struct run_options){.profile = profile, .submitter = &OWNER_UNCHANGED},
		.id = "id",
		.result = result_new("id", "code"),
		.record = RECORD_NONE,
		.events = EVENTS_NONE,
		.init = CHILD_NONE,
		.recorder = CHILD_NONE,
		.network.gate = CHILD_NONE,
		.prompt.fd = -1};
	REQUIRE(mkdtemp(folder) && message_pair(pair, IGNORED) == 0 &&
	        watch_open(&run, IGNORED) == 0);
	run.record.dir = open(folder, O_RDONLY | O_DIRECTORY);
	REQUIRE(events_open(&run.events, run.record.dir, run.id, IGNORED) == 0 &&
	        approvals_open(&run, IGNORED) == 0);
	deadline_open(&run);
	run.drain_timer = run.grace_timer = run.deadline.timer;
	AUTO_LIST struct list lines = list_split(buffer_text(input), "\n");
	for (size_t i = 0; i < lines.count; i++) {
		send_line(pair[0], lines.items[i]);
		take(&run, pair[1]);
	}
	approvals_close(&run);
	report(&run);
	watch_close_all(&run);
	events_close(&run.events);
	record_close(&run.record);
	traffic_free(&run.network.traffic);
	list_free(&run.remarks);
	json_release(&run.result);
	close(pair[0]);
	close(pair[1]);
	file_remove_tree(AT_FDCWD, folder);
}

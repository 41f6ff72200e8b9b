/* Covers: base/message.c supervisor/record/traffic.c supervisor/run/spending.c
 * supervisor/run/channel.c */
#include "base/fd.h"
#include "supervisor/run/network.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

/* The gate's messages have capital letters and the recorder's small ones. Any other letter stands
 * for its own code. The kept corpus thus outlasts a new numbering. */
static const int types[256] = {
	['A'] = GATE_AUTHORITY,      ['T'] = GATE_TRAFFIC,      ['L'] = GATE_LIMIT,
	['C'] = GATE_CALL,           ['U'] = GATE_UNREPORTED,   ['S'] = GATE_SPENT,
	['Q'] = GATE_QUESTION,       ['W'] = GATE_WITHDRAW,     ['F'] = MESSAGE_FAILED,
	['p'] = RECORDER_PROGRAM,    ['b'] = RECORDER_BROWSER,  ['l'] = RECORDER_LOG_FULL,
	['n'] = RECORDER_UNREAD,     ['s'] = RECORDER_STAYS,    ['f'] = MESSAGE_FAILED,
	['u'] = RECORDER_UNREPORTED, ['r'] = RECORDER_REDACTED,
};

/* A line is a letter, eight numbers of a byte each, and a text. Some bytes stand for extremes. */
static void send_line(int socket, const char *line)
{
	uint8_t letter = (uint8_t)*line++;
	struct message message = {types[letter] ? types[letter] : letter};
	for (size_t i = 0; i < COUNT_OF(message.number) && *line; i++, line++)
		message.number[i] = *line == '<'   ? INT64_MIN
		                    : *line == '>' ? INT64_MAX
		                                   : *line - '0';
	snprintf(message.text, sizeof message.text, "%s", line);
	if (letter == '~')
		send(socket, line, strlen(line) + 1, 0);
	else
		message_send(socket, &message, message.number[7] == 1 ? socket : -1);
}

static void ignore(void *owner)
{
	(void)owner;
}

static void report(struct sink *sink, const struct traffic *traffic)
{
	cJSON *result = sink_result(sink);
	AUTO_LIST struct list rules = traffic_rules(traffic);
	AUTO_LIST struct list remarks = {0};
	AUTO_JSON cJSON *again = NULL;
	traffic_store(traffic, json_get(result, "network"));
	traffic_describe(traffic, &remarks);
	result_end(result, sink_ending(sink), 0);
	AUTO_FREE char *text = json_format(result, false);
	REQUIRE(json_parse(text, &again, IGNORED) == 0 &&
	        cJSON_IsNumber(json_get(again, "api.usd")));
}

static void note_failure(void *sink, const char *why)
{
	sink_fail(sink, why);
}

static void play(const struct run_context *context, const struct list *lines)
{
	static const struct recorder_hooks hooks = {.unread = ignore, .failed = note_failure};
	int pair[2];
	REQUIRE(message_pair(pair, IGNORED) == 0);
	struct recorder *recorder = recorder_new(context, &hooks, context->sink);
	struct network *network = network_new(context, NULL, recorder);
	sink_enter(context->sink, PHASE_RUNNING);
	EACH (line, *lines) {
		if (!**line)
			continue;
		send_line(pair[0], *line);
		channel_serve(**line >= 'a' ? recorder_channel(recorder) : network_channel(network),
		              pair[1], 1);
	}
	approvals_close(network_approvals(network));
	report(context->sink, network_traffic(network));
	network_free(&network);
	recorder_free(&recorder);
	close(pair[0]);
	close(pair[1]);
}

/* Whatever a helper that has been taken over sends, the front lives and its result is JSON. */
FUZZ(input)
{
	char folder[] = "/dev/shm/paddock-fuzz-XXXXXX";
	AUTO_JSON cJSON *profile = cJSON_Parse("{\"budget\":{\"turns\":1}}");
	AUTO_SETTINGS struct profile_settings settings = settings_read(profile);
	AUTO_JSON cJSON *result = result_new("id", "code");
	AUTO_RECORD struct record record = RECORD_NONE;
	AUTO_EVENTS struct events events = EVENTS_NONE;
	struct redactor redactor = {0};
	struct run_context context = {.id = "id",
	                              .options =
	                                      &(struct run_options){.submitter = &OWNER_UNCHANGED},
	                              .settings = &settings,
	                              .plan = &(struct plan){.browser = NULL},
	                              .sink = sink_new(result, &record, &events, &redactor)};
	REQUIRE(mkdtemp(folder) && loop_open(&context.loop, IGNORED) == 0);
	record.dir = open(folder, O_RDONLY | O_DIRECTORY);
	REQUIRE(record_open_events(&record, &events, context.id, IGNORED) == 0);
	AUTO_LIST struct list lines = list_split(buffer_text(input), "\n");
	play(&context, &lines);
	loop_close(&context.loop);
	sink_free(&context.sink);
	file_remove_tree(AT_FDCWD, folder);
}

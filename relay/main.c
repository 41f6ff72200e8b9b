#include "base/error.h"
#include "base/json.h"
#include "base/mem.h"
#include "base/message.h"
#include "helpers/common/confine.h"
#include "helpers/common/report.h"
#include "protocol/helper.h"
#include "protocol/relay.h"
#include "relay/browser.h"
#include "relay/downloads.h"
#include "relay/entrance.h"
#include "relay/keeper.h"
#include "relay/relay.h"

#include <fcntl.h>
#include <seccomp.h>
#include <unistd.h>

static const struct permit permits[] = {
	PERMIT(accept4),    PERMIT(connect), PERMIT(shutdown),
	PERMIT(setsockopt), PERMIT(sendto),  PERMIT_IF(fcntl, 1, F_SETFL),
};

static int start(struct cdp_relay *relay, char **argv, struct error *err)
{
	TRY(confine_self(argv, permits, COUNT_OF(permits), &relay->settings, err));
	const cJSON *login = json_get(relay->settings, "login");
	AUTO_JSON cJSON *version = NULL;
	relay->downloads = downloads_new(json_count(relay->settings, "max_delivered"));
	relay->keeper = login ? keeper_new(login) : NULL;
	relay->browser = browser_new(relay->downloads, relay->keeper);
	TRY(browser_await(relay->browser, &version, err));
	return report_message(&(struct message){RELAY_READY});
}

static int load_login(struct cdp_relay *relay, int file, struct error *err)
{
	AUTO_JSON cJSON *login = NULL;
	TRY(confine_read_json(file, &login, err));
	relay->keeper = keeper_new(login);
	return browser_add_keeper(relay->browser, relay->keeper, err);
}

/* Returns when the relay is to finish. */
static int serve(struct cdp_relay *relay, struct error *err)
{
	for (;;) {
		struct message message;
		int file = -1;
		entrance_serve(relay);
		if (message_receive(HELPER_CHANNEL, &message, &file, 0) <= 0 ||
		    message.type != RELAY_TAKEN)
			return 0;
		downloads_limit(relay->downloads, (uint64_t)message.number[0]);
		if (file >= 0)
			TRY(load_login(relay, file, err));
		TRY(report_message(&(struct message){RELAY_READY}));
	}
}

int main(int argc, char **argv)
{
	(void)argc;
	struct error err = {0};
	struct cdp_relay relay = {0};
	if (start(&relay, argv, &err) < 0 || serve(&relay, &err) < 0)
		message_fail(HELPER_CHANNEL, &err);
	if (relay.keeper)
		keeper_save(relay.keeper);
	downloads_finish(relay.downloads);
	_exit(0);
}

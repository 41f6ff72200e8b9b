/* The recorder's work for one command, from its start until all its output is written. */
#pragma once

#include "helpers/recorder/calls.h"

/* What lasts from one command to the next. */
struct recorder {
	/* The second keeps what it removes from events out of the count. */
	struct redactor of_streams, of_events;
	struct redactor of_data;
	struct filter policy;
};

/* A descriptor that is not given is -1. */
struct command {
	cJSON *settings;
	/* The caller's standard streams, and the recorder's ends of the command's. */
	int caller[3], ends[3];
	/* See RECORDER_LATE. */
	int late;
};

int recorder_load_secrets(struct recorder *recorder, const cJSON *redaction, struct error *err);

/* Serves RECORDER_SECRETS, and takes over its file. No relay may be redacting meanwhile. */
void recorder_take_secrets(struct recorder *recorder, int file);

/* Takes over the command. Returns only if the recorder is fit for another, and otherwise exits. */
void recording_perform(struct recorder *recorder, struct command command);

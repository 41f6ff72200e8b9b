/* What makes a sandbox one particular run: its id, its record, its secrets, keys and login, and the
 * caller's files and folders. Claiming those needs root, so it is done before the front gives that
 * up. For a pooled sandbox, the claimer (pool/claimer.h) does it later, with the same functions. */
#pragma once

#include "supervisor/browser/login.h"
#include "supervisor/run/context.h"

struct claim {
	/* The claim keeps the context's id, options, settings and redaction up to date. */
	struct run_context *context;
	char *id;
	struct run_options options;
	uint64_t started_ms;

	struct profile_settings settings;
	struct secrets secrets;
	struct redactor redactor;
	/* The profile without its secrets, until the first event has it. */
	cJSON *shown_profile;
	/* As vault.h has it, until the gate has it; or -1. */
	int vault;
	/* With --login: the file, and its new text once that is known. */
	struct login *login;
	char *new_login;

	/* The monitor gets this at the seal. */
	struct run_spec spec;
	cJSON *result;
	/* The result for a refused taker, if the record is only the warm-up's; or NULL. */
	cJSON *refusal;
	struct record record;
	struct events events;
	struct log_files log;
};

/* Also gives the context its sink. */
void claim_open(struct claim *claim, const struct run_options *options,
                struct run_context *context);
void claim_close(struct claim *claim);

/* Takes over `id`, in place of the one that the claim had. */
void claim_set_id(struct claim *claim, char *id);

/* The steps, in their order. The first reads `options.profile`; a sandbox that is not taken yet
 * reads none of its secrets. */
int claim_read_profile(struct claim *claim, struct error *err);
/* Once the images are open: notes in the result which job this is. */
void claim_identify(struct claim *claim);
/* Locks the record, and makes the checks for retries. Returns 1 if the job is done already. */
int claim_id(struct claim *claim, struct error *err);
/* This step and the next need the plan. */
int claim_login(struct claim *claim, struct error *err);
/* Fills the vault, and prepares the profile's commands. */
int claim_keys(struct claim *claim, struct error *err);
/* Begins the record, and adds it and the caller's files to `spec`. */
int claim_record(struct claim *claim, struct error *err);
/* Writes the first event, and those that the sink has held back. Needs no root. */
int claim_note_start(struct claim *claim, struct error *err);

/* Has the redactor learn the secrets as they are now. */
int claim_load_redactor(struct claim *claim, struct error *err);
/* From here on, the record is changed through the monitor. */
void claim_leave_to_monitor(struct claim *claim);
/* Ends the record, and writes the caller's files. A failure changes the ending. */
void claim_store_result(struct claim *claim, uint64_t duration_ms);

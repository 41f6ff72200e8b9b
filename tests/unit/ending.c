/* The arithmetic of the deadline, and the choice of a run's ending. */
#include "supervisor/run/ending.h"
#include "supervisor/run/deadline.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/wait.h>

TEST(time_runs_down_to_nothing_and_no_further)
{
	struct deadline deadline = {.left = 100, .allowance = 50, .since = 1000};
	assert_int_equal(deadline_due_in(&deadline), 100);
	assert_int_equal(deadline_at(deadline, 1030).left, 70);
	assert_int_equal(deadline_at(deadline, 1030).allowance, 50);
	assert_int_equal(deadline_at(deadline, 9000).left, 0);
}

TEST(a_held_clock_uses_its_allowance_before_its_time)
{
	struct deadline deadline = {.left = 100, .allowance = 50, .since = 1000, .is_held = true};
	assert_int_equal(deadline_due_in(&deadline), 150);
	deadline = deadline_at(deadline, 1030);
	assert_int_equal(deadline.left, 100);
	assert_int_equal(deadline.allowance, 20);
	deadline = deadline_at(deadline, 1060);
	assert_int_equal(deadline.left, 90);
	assert_int_equal(deadline.allowance, 0);
}

TEST(no_pattern_of_holds_buys_more_than_the_allowance)
{
	unsigned seed = 13;
	for (int round = 0; round < 1000; round++) {
		struct deadline deadline = {.left = 500, .allowance = 200};
		while (deadline.left) {
			deadline.is_held = rand_r(&seed) % 2;
			uint64_t step = (uint64_t)rand_r(&seed) % deadline_due_in(&deadline) + 1;
			deadline = deadline_at(deadline, deadline.since + step);
		}
		assert_int_equal(deadline.since, 500 + 200 - deadline.allowance);
	}
}

TEST(each_cause_has_its_exit_code_and_its_signal)
{
	static const struct {
		struct cause cause;
		int exit_code, signal;
	} rows[] = {
		{{.reason = REASON_DENIED}, 121, SIGTERM},
		{{.reason = REASON_OUTPUTS_REJECTED}, 122, SIGKILL},
		{{.reason = REASON_BUDGET}, 123, SIGTERM},
		{{.reason = REASON_TIMEOUT}, 124, SIGTERM},
		{{.reason = REASON_ERROR}, 125, SIGKILL},
		{{.reason = REASON_OOM}, 137, SIGKILL},
		{{.reason = REASON_STOPPED}, 143, SIGTERM},
		{{.reason = REASON_STOPPED, .signal = SIGINT}, 130, SIGINT},
		{{.reason = REASON_STOPPED, .at_once = true}, 143, SIGKILL},
	};
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct ending ending = {0};
		struct cause cause = rows[i].cause;
		cause.detail = "why";
		assert_true(ending_offer(&ending, &cause));
		assert_int_equal(ending.exit_code, rows[i].exit_code);
		assert_int_equal(ending_signal(&cause), rows[i].signal);
	}
}

TEST(the_first_cause_wins_over_later_ones_and_over_the_payload)
{
	struct ending ending = {0};
	struct cause kill = {.reason = REASON_STOPPED, .signal = SIGKILL, .detail = "kill"};
	assert_true(
		ending_offer(&ending, &(struct cause){.reason = REASON_BUDGET, .detail = "usd"}));
	assert_false(ending_offer(&ending, &(struct cause){.reason = REASON_OOM, .detail = "oom"}));
	assert_false(ending_offer(&ending, &kill));
	ending_settle(&ending, &(struct outcome){.status = 0}, NULL);
	assert_int_equal(ending.reason, REASON_BUDGET);
	assert_string_equal(ending.detail, "usd");
}

TEST(a_result_that_cannot_be_stored_is_an_error_that_still_names_the_ending)
{
	struct ending ending = {0};
	ending_settle(&ending, &(struct outcome){.status = W_EXITCODE(0, 0)}, NULL);
	assert_true(ending_fail_late(&ending, "the disk is full"));
	assert_int_equal(ending.exit_code, 125);
	assert_string_equal(ending.detail,
	                    "the disk is full; the run had ended as exited: status 0");
	assert_false(ending_fail_late(&ending, "it is still full"));
}

RUN_TESTS(CASE(time_runs_down_to_nothing_and_no_further),
          CASE(a_held_clock_uses_its_allowance_before_its_time),
          CASE(no_pattern_of_holds_buys_more_than_the_allowance),
          CASE(each_cause_has_its_exit_code_and_its_signal),
          CASE(the_first_cause_wins_over_later_ones_and_over_the_payload),
          CASE(a_result_that_cannot_be_stored_is_an_error_that_still_names_the_ending))

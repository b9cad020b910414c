/* The workload interface, through a conversation that is none of tokpace's own workloads. */
#include "harness/http/endpoint.h"
#include "suites/workload/workload.h"
#include "tests/support/support.h"

static void write_conversation(Request *request, const Case *spec, Rng *rng) {
    (void)spec;
    (void)rng;
    request_add_message(request, "system", xstrdup("Be brief."));
    request_add_message(request, "user", xprintf("Question %zu", request->number));
}

static const Workload CONVERSATION = {.expects_cache = true, .write_messages = write_conversation};
static const Case TALK = {"talk2+tg4:mine", &CONVERSATION, 4, 4, .sampling = SAMPLING_DEFAULTS};

static void assert_member(const cJSON *object, const char *key, const char *expected) {
    char *text = json_print(json_get(object, key));
    assert_string_equal(text, expected);
    free(text);
}

static cJSON *body_for(Api api) {
    Request request = case_request(&TALK, NULL, 1, 7);
    Endpoint endpoint = {.dialect = &(Dialect){0}, .api = api};
    char *text = endpoint_body(&endpoint, &(CompletionParams){request.messages, request.message_count, 4});
    cJSON *body = json_parse(text, strlen(text));
    free(text);
    request_release(&request);
    return body;
}

TEST(a_chat_api_gets_the_messages_and_the_others_get_one_prompt) {
    cJSON *chat = body_for(API_CHAT);
    assert_member(
        chat, "messages",
        "[{\"role\":\"system\",\"content\":\"Be brief.\"},{\"role\":\"user\",\"content\":\"Question 7\"}]");
    cJSON_Delete(chat);
    const Api others[] = {API_COMPLETIONS, API_OLLAMA};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        cJSON *body = body_for(others[i]);
        assert_string_equal(json_text(body, "prompt"), "system: Be brief.\nuser: Question 7\nassistant:");
        cJSON_Delete(body);
    }
}

TEST(a_conversation_goes_to_the_chat_route_unless_the_user_chose_and_no_driver_cuts_it) {
    Request talk = case_request(&TALK, NULL, 1, 7), exact = {.exact_lengths = true, .prompt_tokens = 4};
    Endpoint endpoint = {.dialect = &(Dialect){.completions = true}, .api = API_COMPLETIONS};
    assert_int_equal(endpoint_api_for(&endpoint, &talk), API_CHAT);
    assert_int_equal(endpoint_api_for(&endpoint, &exact), API_COMPLETIONS);
    endpoint.api_is_given = true;
    assert_int_equal(endpoint_api_for(&endpoint, &talk), API_COMPLETIONS);
    assert_true(request_token_limit(&talk, "a b c d e f g h") > strlen("a b c d e f g h"));
    assert_int_equal(request_token_limit(&exact, "a b c d e f g h"), 4);
    request_release(&talk);
}

TEST(text_can_be_shared_within_a_run_and_differs_between_runs) {
    Request first = {.run_seed = 1}, later = {.run_seed = 1, .number = 9}, other_run = {.run_seed = 2};
    assert_int_equal(request_shared_rng(&first).state, request_shared_rng(&later).state);
    assert_int_not_equal(request_shared_rng(&first).state, request_shared_rng(&other_run).state);
}

TEST(another_workload_does_not_join_the_series_of_fixed_lengths) {
    Case fixed = TALK;
    assert_ok(case_set_name(&fixed, "pp4+tg4", &err));
    cJSON *talk_params = case_params(&TALK), *fixed_params = case_params(&fixed);
    assert_string_equal(json_text(talk_params, "workload"), "talk2+tg4");
    assert_null(json_get(fixed_params, "workload"));
    cJSON_Delete(talk_params);
    cJSON_Delete(fixed_params);
}

TEST(a_mistyped_name_gets_the_nearest_form_with_its_own_numbers) {
    assert_refused(case_set_name(&(Case){0}, "pp33tg9", &err), "did you mean 'pp33+tg9'?");
    assert_refused(case_set_name(&(Case){0}, "tg9r0.5:mine", &err), "did you mean 'tg9@r0.5:mine'?");
    assert_refused(case_set_name(&(Case){0}, "fast", &err), "write pp512, tg128, ");
}

RUN_TESTS(T(a_conversation_goes_to_the_chat_route_unless_the_user_chose_and_no_driver_cuts_it),
          T(text_can_be_shared_within_a_run_and_differs_between_runs),
          T(a_chat_api_gets_the_messages_and_the_others_get_one_prompt),
          T(another_workload_does_not_join_the_series_of_fixed_lengths),
          T(a_mistyped_name_gets_the_nearest_form_with_its_own_numbers))

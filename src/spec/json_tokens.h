// The tokens of JSON, checked one by one. cJSON checks their order, but is lax about their spelling and gives no cause.
#pragma once

// Why the text is not JSON, with `*place` at the fault; null if its tokens are sound.
const char *json_token_fault(const char *text, const char **place);
// The end of the sound token that starts at `at`.
const char *json_token_end(const char *at);

#define JSON_SPACE " \t\r\n"

// Telling whether a reply is right, by rule and with no judge.
#pragma once

#include "constraints/answer.h"
#include "router/examples.h"

namespace sedum::router {

// It must meet all that the example expects. docs/reference/routing.md gives the rules.
bool is_right(const Example& example, const Answer& answer);

// What is searched for an answer: the reply's text, and then any calls as JSON.
std::string reply_text(const Answer& answer);

}  // namespace sedum::router

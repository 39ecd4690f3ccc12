// Reads a request in OpenAI's JSON. Every key is either honoured or refused. No other part of the
// engine knows how a request is spelled, so another dialect needs only another reader.
#pragma once

#include <memory>
#include <string_view>

#include "chat/chat_request.h"
#include "runtime/model.h"

namespace sedum {

// It does not check that the text is JSON.
RequestSize measure_request(std::string_view json);

// `size` is what measure_request() gave. The model gives the defaults and the range of token ids.
Result<std::shared_ptr<ChatRequest>> read_request(std::string_view json, const RequestSize& size,
                                                  const Model& model);

// ---- Its steps ----

// Holds the text to the limits of a request, and parses it. `memory` grows to cover the work.
Result<Json> parse_request_json(std::string_view json, const RequestSize& size,
                                Reservation& memory);
// `memory` grows to cover the arguments of calls, which are parsed here.
Result<std::vector<Message>> read_messages(Json messages, Reservation& memory);
// Reads `response_format`, `tools`, `tool_choice` and `parallel_tool_calls`.
Result<AnswerSpec> read_answer_spec(const Json& request);
// Leaves null in the value's place, so that the object keeps the order of its keys.
Json take_value(Json& object, const char* key);

}  // namespace sedum

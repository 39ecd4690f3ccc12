// Reads lines of {"request": ..., "done": ...}, and prints for each the kind and message of the
// error that the check gives, or 0. It runs on a small stack, as an app's thread may.
#include <pthread.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "chat/openai.h"
#include "constraints/answer_check.h"

namespace sedum {
namespace {

Status check(const std::string& line) {
  SEDUM_ASSIGN(const Json input, parse_json(line));
  SEDUM_ASSIGN(const AnswerSpec spec, read_answer_spec(input["request"]));
  const Json& done = input["done"];
  Answer answer{.text = done["text"]};
  if (done["finish_reason"] == "length") answer.finish_reason = FinishReason::kLength;
  if (done["finish_reason"] == "tool_calls") answer.finish_reason = FinishReason::kToolCalls;
  for (const Json& call : done["tool_calls"]) {
    const Json& given = call["arguments"];
    answer.calls.push_back(
        {.name = call["name"],
         .arguments = given.is_string() ? given.get<std::string>() : dump_json(given)});
  }
  return AnswerCheck(spec).check(answer);
}

void* check_all(void* /*unused*/) {
  for (std::string line; std::getline(std::cin, line);) {
    const Status status = check(line);
    if (status.ok()) {
      std::cout << "0 \n";
    } else {
      std::cout << static_cast<int>(status.error().kind) << ' ' << status.error().message << '\n';
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace sedum

int main() {
  pthread_attr_t attributes;
  pthread_t thread;
  return pthread_attr_init(&attributes) != 0 ||
                 pthread_attr_setstacksize(&attributes, 512 << 10) != 0 ||
                 pthread_create(&thread, &attributes, sedum::check_all, nullptr) != 0
             ? 1
             : pthread_join(thread, nullptr);
}

// Checks a finished answer against what its request asked for, whoever wrote it.
//
// A grammar keeps the device's model to the schema while it writes, but it cannot express all of
// JSON Schema, and a cloud may ignore the request altogether. So `stop` and `tool_calls` are
// reported only after an independent validator has agreed. Nothing is compiled until there is an
// answer, and then only the schemas that the answer uses.
#pragma once

#include <string>
#include <vector>

#include "constraints/answer.h"

namespace sedum {

class AnswerCheck {
 public:
  AnswerCheck() = default;
  // It needs no model, and accepts schemas that no grammar can be made of.
  explicit AnswerCheck(const AnswerSpec& spec);

  // An answer that was cut short need not be whole, but the calls that it lists must be.
  //
  // Fails with kInvalidAnswer, which says where and why. Other kinds mean that it could not tell:
  // the schema is malformed or too costly, or the ceiling has no room.
  Status check(const Answer& answer) const;

 private:
  struct Function {
    std::string name;
    std::string schema;
  };

  Status check_text(const std::string& text) const;
  Status check_call(const Answer::Call& call) const;

  ResponseFormat::Kind format_kind_ = ResponseFormat::Kind::kText;
  std::string format_;  // Schemas are kept as text, which is far smaller than their trees.
  std::vector<Function> functions_;  // Those that may be called.
  bool needs_call_ = false;
  bool allows_several_calls_ = true;
};

}  // namespace sedum

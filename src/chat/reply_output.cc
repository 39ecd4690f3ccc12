#include "chat/reply_output.h"

#include <nlohmann/json.hpp>
#include <random>
#include <utility>

namespace sedum {

std::string new_call_id() {
  std::random_device random;
  return formatted("call_{:08x}{:08x}{:08x}", random(), random(), random());
}

ReplyOutput::ReplyOutput(Options options)
    : stream_(std::move(options.stream)),
      drops_leading_space_(options.drops_leading_space),
      may_call_(options.may_call) {}

void ReplyOutput::add(const AnswerPart& part) {
  if (stream_.stopped()) return;
  size_ += part.text.size();
  switch (part.kind) {
    case AnswerPart::Kind::kText:
    case AnswerPart::Kind::kFormatted:
      return add_text(part.text);
    case AnswerPart::Kind::kCallStart:
      return start_call(part.text);
    case AnswerPart::Kind::kArguments:
      return add_arguments(part.text);
    case AnswerPart::Kind::kCallEnd:
      calls_.back().is_finished = true;
  }
}

void ReplyOutput::add_text(std::string_view text) {
  if (text.empty()) return;
  if (std::exchange(drops_leading_space_, false) && text.starts_with(' ')) text.remove_prefix(1);
  const std::size_t solid = may_call_ ? text.find_last_not_of(" \n") + 1 : text.size();
  if (solid > 0) stream_.push(std::exchange(spaces_, {}).append(text.substr(0, solid)), pieces_);
  spaces_ += text.substr(solid);
  publish_text();
}

void ReplyOutput::flush_text() {
  stream_.push(std::exchange(spaces_, {}), pieces_);
  stream_.finish(pieces_);
  publish_text();
}

void ReplyOutput::publish_text() {
  for (Piece& piece : pieces_) {
    const bool is_answer = piece.kind == Piece::kText;
    (is_answer ? text_ : reasoning_) += piece.text;
    add({is_answer ? Event::Kind::kText : Event::Kind::kReasoning, std::move(piece.text)});
  }
  pieces_.clear();
}

void ReplyOutput::start_call(const std::string& name) {
  spaces_.clear();
  flush_text();
  calls_.push_back({.id = new_call_id(), .name = name});
  add({Event::Kind::kToolCall, dump_json({{"index", calls_.size() - 1},
                                          {"id", calls_.back().id},
                                          {"name", name},
                                          {"arguments", ""}})});
}

void ReplyOutput::add_arguments(std::string_view json) {
  arguments_.push(json, pieces_);
  for (const Piece& piece : pieces_) {
    calls_.back().arguments += piece.text;
    add({Event::Kind::kToolCall,
         dump_json({{"index", calls_.size() - 1}, {"arguments", piece.text}})});
  }
  pieces_.clear();
}

Json ReplyOutput::finish() {
  flush_text();
  Json calls = Json::array();
  for (const Call& call : calls_) {
    if (!call.is_finished) continue;
    // Only a number too large for a double fails to parse.
    Result<Json> arguments = parse_json(call.arguments);
    calls.push_back({{"id", call.id},
                     {"name", call.name},
                     {"arguments", arguments.ok() ? *std::move(arguments) : Json(call.arguments)}});
  }
  return {{"text", text_},
          {"reasoning", reasoning_.empty() ? Json() : Json(reasoning_)},
          {"tool_calls", std::move(calls)}};
}

}  // namespace sedum

#include "constraints/answer_reader.h"

#include <algorithm>
#include <utility>

#include "platform/memory_budget.h"

namespace sedum {
namespace {

using Part = AnswerPart::Kind;

constexpr std::size_t kBreaksAfterThought = 2;

}  // namespace

void AnswerReader::Reading::add(Part kind, std::string_view text) {
  if (parts.empty() || parts.back().kind != kind) parts.push_back({kind, ""});
  parts.back().text += text;
}

std::string_view AnswerReader::Reading::pending(Part kind) const {
  return parts.empty() || parts.back().kind != kind ? std::string_view() : parts.back().text;
}

AnswerReader::AnswerReader(Rules rules, const OutputStream::Options& stream)
    : rules_(std::move(rules)),
      reasoning_open_(stream.reasoning_open),
      reasoning_close_(stream.reasoning_close),
      readings_{{.place = stream.starts_in_reasoning ? Place::kReasoning : Place::kStart}} {}

bool AnswerReader::allows(std::string_view bytes) {
  // A format alone needs no readings, which saves asking about each byte in turn.
  const Reading& first = readings_.front();
  if (readings_.size() == 1 && first.place == Place::kFormatted)
    return rules_.format->allows(bytes);
  try_out(bytes);
  return !trial_.empty();
}

// Leaves in `trial_` the readings that these bytes, at least one, would lead to.
void AnswerReader::try_out(std::string_view bytes) {
  const std::vector<Reading>* readings = &readings_;
  for (const char byte : bytes) {
    next_.clear();
    decided_.reset();
    for (const Reading& reading : *readings) read(reading, byte);
    if (decided_) {
      std::swap(next_.front(), next_[*decided_]);
      next_.resize(1);
    }
    std::swap(trial_, next_);
    if (trial_.empty()) return;
    readings = &trial_;
  }
}

void AnswerReader::read(const Reading& from, char byte) {
  if (!from.expected.empty()) {
    if (from.is_decisive) return expect_decisive(from, byte, from.expected, from.place);
    expect(from, byte, from.expected, from.place);
    return;
  }
  const bool is_break = byte == '\n' || byte == '\r';
  switch (from.place) {
    case Place::kStart:
      expect_decisive(from, byte, reasoning_open_, Place::kReasoning);
      if (rules_.allows_any_text() && (is_break || byte == ' ')) {
        return read_text(from, byte, Place::kStart);
      }
      return read_answer_start(from, byte);
    case Place::kReasoning:
      expect_decisive(from, byte, reasoning_close_, Place::kAfterReasoning);
      return read_text(from, byte, Place::kReasoning);
    case Place::kAfterReasoning:
      // The output stream drops every line break here, so none can belong to the answer.
      if (!is_break) return read_answer_start(from, byte);
      if (from.line_breaks == kBreaksAfterThought && !rules_.allows_any_text()) return;
      read_text(from, byte, Place::kAfterReasoning);
      ++next_.back().line_breaks;
      return;
    case Place::kText:
      // Inline code only quotes a marker, but small models put real calls in code blocks.
      if (!rules_.syntax->only_at_start && !from.code.is_in_span()) read_opening(from, byte);
      return read_text(from, byte, Place::kText);
    case Place::kFormatted:
      return read_formatted(from, byte);
    case Place::kArguments:
      return read_arguments(from, byte);
    default:
      return read_calls(from, byte);
  }
}

void AnswerReader::read_answer_start(const Reading& from, char byte) {
  if (rules_.allows_any_text()) {
    read_opening(from, byte);
    return read_text(from, byte, Place::kText);
  }
  if (!rules_.tools.empty()) {
    expect(from, byte, rules_.syntax->open, Place::kOpened);
    expect(from, byte, rules_.syntax->other_open, Place::kOpened);
  }
  if (!rules_.needs_call) read_formatted(from, byte);
}

void AnswerReader::read_opening(const Reading& from, char byte) {
  expect_decisive(from, byte, rules_.syntax->open, Place::kOpened);
  expect_decisive(from, byte, rules_.syntax->other_open, Place::kOpened);
}

void AnswerReader::read_text(const Reading& from, char byte, Place place) {
  Reading& reading = next_.emplace_back(from);
  reading.place = place;
  if (place == Place::kText) reading.code.add(byte);
  reading.add(Part::kText, {&byte, 1});
}

void AnswerReader::read_formatted(const Reading& from, char byte) {
  if (!rules_.format->allows(std::string(from.pending(Part::kFormatted)) + byte)) return;
  Reading& reading = next_.emplace_back(from);
  reading.place = Place::kFormatted;
  reading.add(Part::kFormatted, {&byte, 1});
}

void AnswerReader::read_arguments(const Reading& from, char byte) {
  const bool is_new = std::ranges::count(from.parts, Part::kCallStart, &AnswerPart::kind) > 0;
  const GrammarMatcher& schema = is_new ? from.tool->arguments : *call_;
  steps_.clear();
  from.arguments.read(byte, steps_);
  for (ArgumentReader::Step& step : steps_) {
    const std::string json = std::string(from.pending(Part::kArguments)) + step.json;
    if (step.reader.has_closed_value() ? !schema.allows(json + ',') && !schema.allows(json + '}')
                                       : !step.json.empty() && !schema.allows(json)) {
      continue;
    }
    if (step.decides && !decided_) decided_ = next_.size();
    Reading& reading = next_.emplace_back(from);
    reading.arguments = std::move(step.reader);
    if (!step.json.empty()) reading.add(Part::kArguments, step.json);
    if (!reading.arguments.is_done()) continue;
    reading.add(Part::kCallEnd, "");
    reading.place = rules_.syntax->close.empty() ? after_close() : Place::kAfterArguments;
  }
}

AnswerReader::Place AnswerReader::after_close() const {
  return rules_.allows_several_calls && rules_.syntax->repeats ? Place::kClosed : Place::kEnd;
}

void AnswerReader::read_name(const Reading& from, char byte) {
  for (const Tool& tool : rules_.tools) {
    // A name and what follows it are two bytes at least, so it has not arrived yet.
    if (Reading* named = expect(from, byte, tool.opening, Place::kArguments)) named->tool = &tool;
  }
}

// The markers around and between calls.
void AnswerReader::read_calls(const Reading& from, char byte) {
  const CallSyntax& syntax = *rules_.syntax;
  if (from.place == Place::kName || (from.place == Place::kOpened && syntax.before_name.empty())) {
    read_name(from, byte);
  } else if (from.place == Place::kOpened) {
    expect(from, byte, syntax.before_name, Place::kName);
    if (rules_.allows_any_text()) expect(from, byte, syntax.none, Place::kText);
  } else if (from.place == Place::kAfterArguments) {
    if (rules_.allows_several_calls) expect(from, byte, syntax.between, Place::kName);
    expect(from, byte, syntax.close, after_close());
  } else if (from.place == Place::kClosed && !syntax.gap.empty()) {
    expect(from, byte, syntax.gap, Place::kAfterGap);
  } else if (from.place != Place::kEnd) {
    expect(from, byte, syntax.open, Place::kOpened);
  }
}

AnswerReader::Reading* AnswerReader::expect(const Reading& from, char byte, std::string_view marker,
                                            Place place) {
  if (!marker.starts_with(byte)) return nullptr;
  Reading& reading = next_.emplace_back(from);
  reading.place = place;
  reading.expected = marker.substr(1);
  reading.is_decisive = false;
  if (reading.expected.empty()) arrive(reading);
  return &reading;
}

void AnswerReader::expect_decisive(const Reading& from, char byte, std::string_view marker,
                                   Place place) {
  Reading* reading = expect(from, byte, marker, place);
  if (reading == nullptr) return;
  reading->is_decisive = true;
  if (reading->expected.empty() && !decided_) decided_ = next_.size() - 1;
}

// At the end of a marker.
void AnswerReader::arrive(Reading& reading) {
  if (reading.place == Place::kReasoning) reading.add(Part::kText, reasoning_open_);
  if (reading.place == Place::kAfterReasoning) reading.add(Part::kText, reasoning_close_);
  if (reading.place != Place::kArguments) return;
  reading.add(Part::kCallStart, reading.tool->name);
  reading.add(Part::kArguments, "{");
  reading.arguments = ArgumentReader(&rules_.syntax->notation);
}

bool AnswerReader::may_end(const Reading& reading) const {
  if (!reading.expected.empty()) return false;
  switch (reading.place) {
    case Place::kReasoning:
    case Place::kText:
      return rules_.allows_any_text();
    case Place::kStart:
    case Place::kAfterReasoning:
      return !rules_.needs_call && (!rules_.format || rules_.format->may_end());
    case Place::kFormatted: {
      const std::string_view pending = reading.pending(Part::kFormatted);
      if (pending.empty()) return rules_.format->may_end();
      GrammarMatcher ahead = rules_.format->copy();
      return ahead.take(pending).ok() && ahead.may_end();
    }
    case Place::kClosed:
    case Place::kAfterGap:
    case Place::kEnd:
      return true;
    default:
      return false;
  }
}

bool AnswerReader::may_end() const {
  return std::ranges::any_of(readings_, [&](const Reading& reading) { return may_end(reading); });
}

bool AnswerReader::is_free() const {
  const Reading& plainest = readings_.back();
  if (!plainest.expected.empty()) return false;
  return plainest.place == Place::kReasoning ||
         (rules_.allows_any_text() && plainest.place <= Place::kText);
}

Status AnswerReader::take(std::string_view bytes, std::vector<AnswerPart>& settled) {
  try_out(bytes);
  // They were allowed a moment ago, so a matcher has since run into one of its limits.
  if (trial_.empty()) {
    return fail(ErrorKind::kInvalidArgument, "the grammar is too complex to follow; simplify it{}",
                MemoryBudget::shared().ceiling() == 0 ? "" : ", or raise the memory ceiling");
  }
  std::swap(readings_, trial_);
  return readings_.size() == 1 ? settle(settled) : Status();
}

Status AnswerReader::settle(std::vector<AnswerPart>& settled) {
  for (AnswerPart& part : readings_[0].parts) {
    if (part.kind == Part::kFormatted) SEDUM_TRY(rules_.format->take(part.text));
    if (part.kind == Part::kArguments) SEDUM_TRY(call_->take(part.text));
    if (part.kind == Part::kCallStart) {
      call_ = std::ranges::find(rules_.tools, part.text, &Tool::name)->arguments.copy();
    }
    settled.push_back(std::move(part));
  }
  readings_[0].parts.clear();
  return {};
}

void AnswerReader::finish(std::vector<AnswerPart>& settled) {
  const auto whole = [&](const Reading& reading) { return may_end(reading); };
  Reading& best = *std::find_if(readings_.begin(), readings_.end() - 1, whole);
  for (AnswerPart& part : std::exchange(best.parts, {})) settled.push_back(std::move(part));
}

}  // namespace sedum

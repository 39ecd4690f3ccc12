// Reads a reply a byte at a time, under its rules: any reasoning, then text, a formatted answer or
// tool calls. It is the grammar and the parser at once, since bytes are allowed exactly if they can
// be read. Where they have several readings it follows them all, and reports only what is settled.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "constraints/argument_reader.h"
#include "constraints/rules.h"
#include "text/output_stream.h"

namespace sedum {

struct AnswerPart {
  enum class Kind {
    kText,       // With any reasoning and its markers, for the output stream to tell apart.
    kFormatted,  // Of an answer that has a format.
    kCallStart,  // The text is the tool's name.
    kArguments,  // JSON, whatever the model wrote.
    kCallEnd,
  };
  Kind kind;
  std::string text;  // Bytes, which may cut a character.
};

class AnswerReader {
 public:
  // Of `stream`, it uses what concerns reasoning.
  AnswerReader(Rules rules, const OutputStream::Options& stream);
  AnswerReader(const AnswerReader&) = delete;
  AnswerReader& operator=(const AnswerReader&) = delete;
  ~AnswerReader() = default;

  bool allows(std::string_view bytes);
  bool may_end() const;
  // Whether it is in reasoning or text that has no rules.
  bool is_free() const;

  // The bytes must be allowed.
  Status take(std::string_view bytes, std::vector<AnswerPart>& settled);
  // Gives the bytes that still had more than one reading.
  void finish(std::vector<AnswerPart>& settled);

 private:
  enum class Place {
    kStart,
    kReasoning,
    kAfterReasoning,
    kText,
    kFormatted,
    kOpened,
    kName,
    kArguments,
    kAfterArguments,
    kClosed,
    kAfterGap,
    kEnd,
  };

  struct Reading {
    Place place;
    std::string_view expected;  // The rest of a marker, after which it is at that place.
    bool is_decisive = false;   // Finishing the marker rules out every other reading.
    std::size_t line_breaks = 0;
    MarkdownCode code;  // Of the answer's text.
    const Tool* tool = nullptr;
    ArgumentReader arguments;
    std::vector<AnswerPart> parts;  // Not yet settled.

    void add(AnswerPart::Kind kind, std::string_view text);
    std::string_view pending(AnswerPart::Kind kind) const;
  };

  void try_out(std::string_view bytes);
  void read(const Reading& from, char byte);
  void read_answer_start(const Reading& from, char byte);
  void read_opening(const Reading& from, char byte);
  void read_text(const Reading& from, char byte, Place place);
  void read_formatted(const Reading& from, char byte);
  void read_arguments(const Reading& from, char byte);
  void read_name(const Reading& from, char byte);
  void read_calls(const Reading& from, char byte);
  Reading* expect(const Reading& from, char byte, std::string_view marker, Place place);
  void expect_decisive(const Reading& from, char byte, std::string_view marker, Place place);
  void arrive(Reading& reading);
  bool may_end(const Reading& reading) const;
  Place after_close() const;
  Status settle(std::vector<AnswerPart>& settled);

  Rules rules_;
  std::string reasoning_open_;
  std::string reasoning_close_;
  std::optional<GrammarMatcher> call_;  // Follows the settled part of the latest call.
  std::vector<Reading> readings_;       // The preferred first.

  // Scratch.
  std::vector<Reading> trial_;
  std::vector<Reading> next_;
  std::optional<std::size_t> decided_;  // Among the next.
  std::vector<ArgumentReader::Step> steps_;
};

}  // namespace sedum

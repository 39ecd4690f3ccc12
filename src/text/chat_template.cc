#include "text/chat_template.h"

#include <algorithm>
#include <charconv>
#include <mutex>

#include "base/json_size.h"
#include "base/utf8.h"
#include "foreign/text.h"
#include "platform/reservation.h"
#include "text/chat_messages.h"
#include "text/json_member.h"

namespace sedum {
namespace {

// A conversation is held as JSON, as marked JSON, as text for the template, as its result and as a
// prompt, and each of those twice while it grows. The template reserves its own share.
constexpr std::uint64_t kCopiesToRender = 8;

// CJK Extension B: rare, printable, without case and not whitespace, so filters leave it alone.
constexpr char32_t kFirstMark = 0x20000;
constexpr char32_t kLastMark = 0x2A6DF;

// The character at the start of `text` if it lies past U+FFFF, raw or escaped; otherwise zero.
char32_t supplementary_character(std::string_view text) {
  if (text.size() >= 4 && text[0] == '\xF0') {
    return (text[1] & 0x3F) << 12 | (text[2] & 0x3F) << 6 | (text[3] & 0x3F);
  }
  // Its backslashes are doubled in JSON text, so the second may come one byte later.
  if (text.size() < 13 || !text.starts_with("\\ud8")) return 0;
  const char* second = text.data() + (text[7] == '\\' ? 9 : 8);
  unsigned high = 0;
  unsigned low = 0;
  std::from_chars(text.data() + 2, text.data() + 6, high, 16);
  std::from_chars(second, second + 4, low, 16);
  return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

// Follows content through a template, which may trim, slice, join or quote it. Each character that
// must stay content is followed by a mark: a character that occurs nowhere else in the input. A
// pair of brackets around the text would not survive a template that cuts between them.
class ContentMarks {
 public:
  // `input` is all the text that the template will be given.
  static Result<ContentMarks> choose(std::string_view input);

  // `ranges` are in order, and do not overlap.
  std::string mark(std::string_view text, std::span<const TextRange> ranges) const;
  // Removes the marks from what the template wrote.
  Prompt read(std::string_view rendered) const;

 private:
  explicit ContentMarks(char32_t character);

  std::string mark_;
  std::string escaped_;  // As tojson(ensure_ascii=true) writes it.
};

ContentMarks::ContentMarks(char32_t character)
    : mark_{'\xF0', static_cast<char>(0x80 | character >> 12),
            static_cast<char>(0x80 | (character >> 6 & 0x3F)),
            static_cast<char>(0x80 | (character & 0x3F))},
      escaped_(formatted("\\u{:04x}\\u{:04x}", 0xD800U + ((character - 0x10000) >> 10),
                         0xDC00U + (character & 0x3FF))) {}

Result<ContentMarks> ContentMarks::choose(std::string_view input) {
  std::vector<bool> taken(kLastMark - kFirstMark + 1);
  for (std::size_t offset = 0; offset < input.size(); ++offset) {
    const char32_t character = supplementary_character(input.substr(offset));
    if (character >= kFirstMark && character <= kLastMark) taken[character - kFirstMark] = true;
  }
  for (char32_t character = kLastMark; character >= kFirstMark; --character) {
    if (!taken[character - kFirstMark]) return ContentMarks(character);
  }
  return fail(ErrorKind::kInvalidArgument,
              "the messages use all {} characters of CJK Extension B; leave one out", taken.size());
}

std::string ContentMarks::mark(std::string_view text, std::span<const TextRange> ranges) const {
  std::string marked;
  std::size_t done = 0;
  for (const TextRange& range : ranges) {
    marked += TextRange{done, std::max(done, range.begin)}.of(text);
    for (done = std::max(done, range.begin); done < range.end;) {
      const std::size_t size = first_character(text.substr(done)).size;
      marked += text.substr(done, size);
      marked += mark_;
      done += size;
    }
  }
  marked += text.substr(done);
  return marked;
}

Prompt ContentMarks::read(std::string_view rendered) const {
  Prompt prompt;
  std::size_t done = 0;
  for (std::size_t offset = 0; offset < rendered.size();) {
    const std::string_view rest = rendered.substr(offset);
    const bool raw = rest.starts_with(mark_);
    if (!raw && !rest.starts_with(escaped_)) {
      ++offset;
      continue;
    }
    // The start of the character before the mark, unless the template has cut that off.
    std::size_t last = offset > done ? offset - 1 : offset;
    while (last > done && (rendered[last] & 0xC0) == 0x80) --last;
    prompt.append(Prompt::Kind::kMarkup, TextRange{done, last}.of(rendered));
    prompt.append(Prompt::Kind::kContent, TextRange{last, offset}.of(rendered));
    offset += raw ? mark_.size() : escaped_.size();
    done = offset;
  }
  prompt.append(Prompt::Kind::kMarkup, rendered.substr(done));
  return prompt;
}

// Marks whatever spells markup in the strings and keys of a value.
class Protector {
 public:
  Protector(const Tokenizer& tokenizer, const ContentMarks& marks)
      : tokenizer_(tokenizer), marks_(marks) {}

  Result<Json> protect(const Json& value, int depth = 0) const {
    if (depth > kMaxJsonDepth) {
      return fail(ErrorKind::kInvalidArgument, "JSON is nested more than {} levels deep",
                  kMaxJsonDepth);
    }
    if (value.is_string()) {
      SEDUM_ASSIGN(std::string text, protect_text(value.get_ref<const std::string&>()));
      return Json(std::move(text));
    }
    if (!value.is_structured()) return value;

    Json result(value.type());
    for (auto item = value.begin(); item != value.end(); ++item) {
      SEDUM_ASSIGN(Json inner, protect(*item, depth + 1));
      if (value.is_array()) {
        result.push_back(std::move(inner));
      } else {
        // The keys stay distinct, so the object's linear search for a duplicate is skipped.
        SEDUM_ASSIGN(std::string key, protect_text(item.key()));
        result.get_ref<Json::object_t&>().emplace_back(std::move(key), std::move(inner));
      }
    }
    return result;
  }

  // The model's own replies keep the markers that replies show, since templates look for
  // "</think>" in them. Control tokens are never shown, so one that is spelled there is a quote.
  Result<Json> protect_message(const Json& message, std::string_view visible_markup) const {
    SEDUM_ASSIGN(Json result, protect(message));
    const auto content = message.find("content");
    if (message["role"] != "assistant" || content == message.end() || !content->is_string()) {
      return result;
    }
    const std::string_view text = content->get_ref<const std::string&>();
    std::vector<TextRange> ranges = tokenizer_.find_markup(text);
    std::erase_if(ranges, [&](TextRange range) {
      const std::optional<Token> token = tokenizer_.find(range.of(text));
      return token && (!tokenizer_.is_control(*token) ||
                       visible_markup.find(range.of(text)) != std::string_view::npos);
    });
    result["content"] = marks_.mark(text, ranges);
    return result;
  }

 private:
  Result<std::string> protect_text(std::string_view text) const {
    SEDUM_TRY(check_utf8(text, "a message or tool"));
    return marks_.mark(text, tokenizer_.find_markup(text));
  }

  const Tokenizer& tokenizer_;
  const ContentMarks& marks_;
};

bool is_given(const Json* value) { return value != nullptr && !value->is_null(); }

// The names that Transformers gives a template.
Result<Json> gather_variables(const ChatInput& input) {
  if (is_given(input.tools) && !input.tools->is_array()) {
    return fail(ErrorKind::kInvalidArgument, "tools must be an array");
  }
  if (is_given(input.variables) && !input.variables->is_object()) {
    return fail(ErrorKind::kInvalidArgument, "the chat template's variables must be an object");
  }
  const bool has_mark = !input.attachment_mark.empty();
  SEDUM_TRY(check_parts(input.messages, {.images = has_mark, .sound = has_mark}));
  Json variables = is_given(input.variables) ? *input.variables : Json::object();
  Json& messages = variables["messages"] = Json::array();
  for (const Message& message : input.messages)
    messages.push_back(to_template_json(message, input.attachment_mark));
  variables["tools"] = is_given(input.tools) && !input.tools->empty() ? *input.tools : Json();
  variables["add_generation_prompt"] = input.add_generation_prompt;
  variables.emplace("documents", nullptr);
  return variables;
}

// Makes content into a list of texts and attachments if it has `attachment_mark`, or if `always`.
void split_content(Json& message, std::string_view attachment_mark, bool always) {
  constexpr std::size_t kTypeLetters = 5;  // Of "image", and of "audio".
  const Json& content = member(message, "content");
  if (!content.is_string()) return;
  std::string_view rest = content.get_ref<const std::string&>();
  const auto next_mark = [&] {
    return attachment_mark.empty() ? rest.npos : rest.find(attachment_mark);
  };
  if (!always && next_mark() == rest.npos) return;
  Json parts = Json::array();
  for (std::size_t mark = next_mark(); mark != rest.npos; mark = next_mark()) {
    if (mark > 0) parts.push_back({{"type", "text"}, {"text", rest.substr(0, mark)}});
    const std::string_view type = rest.substr(mark + attachment_mark.size(), kTypeLetters);
    parts.push_back({{"type", type}});
    rest.remove_prefix(mark + attachment_mark.size() + type.size());
  }
  if (!rest.empty() || parts.empty()) parts.push_back({{"type", "text"}, {"text", rest}});
  message["content"] = std::move(parts);
}

// These two say whether they changed anything.
bool fill_missing_content(Json& messages) {
  bool filled = false;
  for (Json& message : messages) {
    if (!member(message, "content").is_null()) continue;
    message["content"] = "";
    filled = true;
  }
  return filled;
}

bool drop_cut_arguments(Json& messages) {
  bool dropped = false;
  for (Json& message : messages) {
    if (!message.contains("tool_calls")) continue;
    for (Json& call : message["tool_calls"]) {
      const Json& arguments = member(function_of(call), "arguments");
      if (arguments.is_null() || arguments.is_object()) continue;
      function_of(call)["arguments"] = Json::object();
      dropped = true;
    }
  }
  return dropped;
}

// Whether a template shows a user's content, given as this JSON.
bool shows_content(const JinjaTemplate& jinja, std::string_view content) {
  const Result<std::string> rendered =
      jinja.render(formatted(R"({{"messages": [{{"role": "user", "content": {}}}]}})", content));
  return rendered.ok() && rendered->find("Probe") != std::string::npos;
}

}  // namespace

struct ChatTemplate::Shared {
  explicit Shared(JinjaTemplate compiled) : jinja(std::move(compiled)) {}

  JinjaTemplate jinja;
  bool needs_parts = false;      // It shows no content that is a plain string.
  bool takes_xml_tools = false;  // SmolLM3's first template knows the tools only by that name.
  std::mutex mutex;
  std::vector<std::pair<std::string, std::string>> examples;  // Variables, and what they gave.
};

Result<ChatTemplate> ChatTemplate::compile(std::string_view source) {
  // Jinja2 reads every kind of line ending as "\n".
  Result<JinjaTemplate> jinja = JinjaTemplate::compile(with_plain_newlines(source));
  if (!jinja.ok()) return about("the chat template cannot be read", jinja.error());
  auto shared = std::make_shared<Shared>(*std::move(jinja));
  shared->needs_parts = !shows_content(shared->jinja, R"("Probe")") &&
                        shows_content(shared->jinja, R"([{"type": "text", "text": "Probe"}])");
  shared->takes_xml_tools = source.find("xml_tools") != source.npos;
  return ChatTemplate(std::move(shared));
}

Result<Prompt> ChatTemplate::render(const ChatInput& input, const Tokenizer& tokenizer) const {
  std::size_t given_bytes = 0;
  for (const Message& message : input.messages) given_bytes += held_bytes(message);
  for (const Json* other : {input.tools, input.variables})
    given_bytes += other == nullptr ? 0 : held_bytes(*other);
  SEDUM_ASSIGN(Reservation room, Reservation::of(2 * given_bytes));
  SEDUM_ASSIGN(Json variables, gather_variables(input));
  SEDUM_TRY(room.grow_to(kCopiesToRender * held_bytes(variables)));
  SEDUM_ASSIGN(const ContentMarks marks, ContentMarks::choose(dump_json(variables)));
  const Protector protector(tokenizer, marks);
  for (Json& message : variables["messages"]) {
    SEDUM_ASSIGN(message, protector.protect_message(message, input.visible_markup));
    split_content(message, input.attachment_mark, shared_->needs_parts);
  }
  for (const char* name : {"tools", "documents"}) {
    SEDUM_ASSIGN(variables[name], protector.protect(variables[name]));
  }
  if (shared_->takes_xml_tools) variables.emplace("xml_tools", Json(variables["tools"]));

  SEDUM_TRY(room.grow_to(kCopiesToRender * held_bytes(variables)));  // Marks make text longer.

  // A turn that only calls tools has null content, and a call that was cut off has a string for its
  // arguments. Some templates test for these; others fail on them.
  Result<std::string> rendered = shared_->jinja.render(dump_json(variables));
  for (const auto mend : {fill_missing_content, drop_cut_arguments}) {
    if (!rendered.ok() && mend(variables["messages"]))
      rendered = shared_->jinja.render(dump_json(variables));
  }
  if (!rendered.ok() && rendered.error().kind != ErrorKind::kInvalidArgument)
    return rendered.error();
  if (!rendered.ok()) {
    return fail(ErrorKind::kInvalidArgument, "the chat template rejected the messages: {}",
                marks.read(rendered.error().message).text());
  }
  return marks.read(*rendered);
}

Result<std::string> ChatTemplate::render_example(const ChatInput& input,
                                                 const Tokenizer& tokenizer) const {
  // These keep what is remembered so small that it needs no reservation.
  constexpr std::size_t kMostExamples = 4;
  constexpr std::size_t kMostExampleBytes = 16 << 10;
  std::string key;
  if (!is_given(input.variables) || held_bytes(*input.variables) <= kMostExampleBytes) {
    SEDUM_ASSIGN(const Json variables, gather_variables(input));
    key = dump_json(variables);
    const std::lock_guard lock(shared_->mutex);
    for (const auto& [known, text] : shared_->examples) {
      if (known == key) return text;
    }
  }
  const Result<Prompt> prompt = render(input, tokenizer);
  if (!prompt.ok() && prompt.error().kind == ErrorKind::kOutOfMemory) return prompt.error();
  std::string text = prompt.ok() ? prompt->text() : "";
  // A template that ran out of time may have done so only because the device was busy.
  const bool is_lasting = prompt.ok() || prompt.error().kind == ErrorKind::kInvalidArgument;
  if (is_lasting && !key.empty() && text.size() <= kMostExampleBytes) {
    const std::lock_guard lock(shared_->mutex);
    if (shared_->examples.size() == kMostExamples) shared_->examples.clear();
    shared_->examples.emplace_back(std::move(key), text);
  }
  return text;
}

}  // namespace sedum

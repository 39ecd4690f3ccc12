#include "text/chat_template.h"

#include <nlohmann/json.hpp>

#include "base/json_size.h"
#include "base/utf8.h"
#include "foreign/text.h"
#include "platform/reservation.h"
#include "text/chat_messages.h"
#include "text/content_marks.h"

namespace sedum {
namespace {

// A conversation is held as JSON, as marked JSON, as text for the template, as its result and as a
// prompt, and each of those twice while it grows. The template reserves its own share.
constexpr std::size_t kCopiesToRender = 8;

// Jinja2 reads every kind of line ending as "\n".
std::string clean_source(std::string_view source) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (source.starts_with(kByteOrderMark)) source.remove_prefix(kByteOrderMark.size());
  std::string clean;
  for (std::size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) clean += source[i] == '\r' ? '\n' : source[i];
  }
  return clean;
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
  Result<Json> protect_message(const Json& message, std::string_view spoken_markup) const {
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
                       spoken_markup.find(range.of(text)) != std::string_view::npos);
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
  Json variables = is_given(input.variables) ? *input.variables : Json::object();
  SEDUM_ASSIGN(variables["messages"], prepare_messages(input.messages));
  variables["tools"] = is_given(input.tools) && !input.tools->empty() ? *input.tools : Json();
  variables["add_generation_prompt"] = input.add_generation_prompt;
  variables.emplace("documents", nullptr);
  return variables;
}

// Whether a template shows a user's content, given as this JSON.
bool shows_content(const JinjaTemplate& jinja, std::string_view content) {
  const Result<std::string> rendered =
      jinja.render(formatted(R"({{"messages": [{{"role": "user", "content": {}}}]}})", content));
  return rendered.ok() && rendered->find("Probe") != std::string::npos;
}

}  // namespace

Result<ChatTemplate> ChatTemplate::compile(std::string_view source) {
  Result<JinjaTemplate> jinja = JinjaTemplate::compile(clean_source(source));
  if (!jinja.ok()) return about("the chat template cannot be read", jinja.error());
  ChatTemplate compiled(std::make_shared<JinjaTemplate>(*std::move(jinja)));
  compiled.needs_parts_ = !shows_content(*compiled.jinja_, R"("Probe")") &&
                          shows_content(*compiled.jinja_, R"([{"type": "text", "text": "Probe"}])");
  return compiled;
}

Result<Prompt> ChatTemplate::render(const ChatInput& input, const Tokenizer& tokenizer) const {
  std::size_t given_bytes = held_bytes(input.messages);
  for (const Json* other : {input.tools, input.variables})
    given_bytes += other == nullptr ? 0 : held_bytes(*other);
  SEDUM_ASSIGN(Reservation room, Reservation::of(kCopiesToRender * given_bytes));
  SEDUM_ASSIGN(Json variables, gather_variables(input));
  SEDUM_ASSIGN(const ContentMarks marks, ContentMarks::choose(dump_json(variables)));
  const Protector protector(tokenizer, marks);
  for (Json& message : variables["messages"]) {
    SEDUM_ASSIGN(message, protector.protect_message(message, input.spoken_markup));
    split_content(message, input.image_mark, needs_parts_);
  }
  for (const char* name : {"tools", "documents"}) {
    SEDUM_ASSIGN(variables[name], protector.protect(variables[name]));
  }

  SEDUM_TRY(room.grow_to(kCopiesToRender * held_bytes(variables)));  // Marks make text longer.

  // A turn that only calls tools has null content, and a call that was cut off has a string for its
  // arguments. Some templates test for these; others fail on them.
  Result<std::string> rendered = jinja_->render(dump_json(variables));
  for (const auto mend : {fill_missing_content, drop_cut_arguments}) {
    if (!rendered.ok() && mend(variables["messages"]))
      rendered = jinja_->render(dump_json(variables));
  }
  if (!rendered.ok() && rendered.error().kind != ErrorKind::kInvalidArgument)
    return rendered.error();
  if (!rendered.ok()) {
    return fail(ErrorKind::kInvalidArgument, "the chat template rejected the messages: {}",
                marks.read(rendered.error().message).text());
  }
  return marks.read(*rendered);
}

}  // namespace sedum

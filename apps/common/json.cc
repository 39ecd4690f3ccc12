#include "common/json.h"

#include <httplib.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace sedum {
inline namespace apps {
namespace {

constexpr std::size_t kMaxDepth = 100;
constexpr std::size_t kMaxValues = 1'000'000;
// An object that keeps its keys in order compares each with all before it.
constexpr std::size_t kMaxKeyComparisons = 1 << 26;
// For a key or a value: its place in its container, and the header of its string or list.
constexpr std::size_t kBytesPerValue = 64;

// Builds a document, and refuses JSON that is malformed or that would be too costly to build.
// Json::parse would copy each string once more, and a whole object each time that it grows.
class Builder : public Json::json_sax_t {
 public:
  explicit Builder(JsonLimits limits) : limits_(limits) {}

  Json take_document() { return std::move(open_[0].values.at(0)); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_array() override { return add(leave().values); }

  // A short string is copied, since the parser's own has spare capacity.
  bool string(string_t& value) override {
    constexpr std::size_t kLongString = 128 << 10;
    return add(value.size() < kLongString ? Json(value) : Json(std::move(value)));
  }

  bool key(string_t& value) override {
    comparisons_ += open_.back().keys.size();
    open_.back().keys.push_back(value);
    return within(!limits_.bounds_work || comparisons_ <= kMaxKeyComparisons,
                  "has objects of over about 11,000 keys");
  }

  bool end_object() override {
    Container members = leave();
    Json::object_t object;
    object.reserve(members.keys.size() + (open_.size() == 1 ? kSpareKeys : 0));
    for (std::size_t index = 0; index < members.keys.size(); ++index)
      object[members.keys[index]] = std::move(members.values[index]);
    return add(std::move(object));
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    // The reason follows the parser's own code for it, in brackets, and may quote a whole line.
    constexpr std::size_t kMaxReasonSize = 200;
    const std::string_view reason = error.what();
    throw BadJson("is not valid JSON, at byte " + std::to_string(position),
                  std::string(reason.substr(reason.find("] ") + 2, kMaxReasonSize)));
  }

 private:
  static constexpr std::size_t kSpareKeys = 8;  // For those that the server adds to a request.

  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  static bool within(bool holds, const char* fault) {
    if (!holds) throw BadJson(fault);
    return true;
  }
  bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return within(!limits_.bounds_work || ++values_ <= kMaxValues, "has over a million values");
  }
  bool enter() {
    open_.emplace_back();
    return within(open_.size() <= kMaxDepth + 1, "is nested more than 100 levels deep");
  }
  Container leave() {
    Container container = std::move(open_.back());
    open_.pop_back();
    return container;
  }

  JsonLimits limits_;
  std::vector<Container> open_{1};  // The first holds the document itself.
  std::size_t values_ = 0;
  std::size_t comparisons_ = 0;
};

bool has_private_key(const Json& object) {
  const auto mark = object.find("private");
  return mark != object.end() && *mark == true;
}

}  // namespace

std::string dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

// Writing JSON checks the encoding. It makes copies, so it is given a piece at a time.
bool is_utf8(std::string_view text) {
  constexpr std::size_t kPieceBytes = 64 << 10;
  constexpr std::size_t kLongestCharacter = 4;
  try {
    while (!text.empty()) {
      const std::size_t most = std::min(kPieceBytes + kLongestCharacter, text.size());
      std::size_t end = std::min(kPieceBytes, text.size());
      while (end < most && (text[end] & 0xC0) == 0x80) ++end;
      std::ignore = Json(text.substr(0, end)).dump();
      text.remove_prefix(end);
    }
    return true;
  } catch (const Json::type_error&) {
    return false;
  }
}

std::string base64(std::string_view bytes) {
  return httplib::detail::base64_encode(std::string(bytes));
}

void JsonTextSize::add(std::string_view piece) {
  bytes_ += piece.size();
  for (const char byte : piece) {
    if (std::exchange(is_escaped_, false)) continue;
    is_escaped_ = byte == '\\';
    if (byte == '"') is_in_string_ = !is_in_string_;
    if (!is_in_string_ && (byte == ',' || byte == ':' || byte == '[' || byte == '{')) ++values_;
  }
}

// The parser holds a long string twice, and a third time while its buffer grows.
std::size_t JsonTextSize::parsing_bytes(JsonLimits limits) const {
  const std::size_t built = limits.bounds_work ? std::min(values_, 2 * kMaxValues) : values_;
  return 3 * bytes_ + kBytesPerValue * built;
}

std::size_t held_bytes(const Json& value) {
  std::size_t bytes = 2 * kBytesPerValue;  // With its key.
  if (value.is_string()) {
    // An escape takes up to six bytes.
    const auto& text = value.get_ref<const std::string&>();
    const auto needs_escape = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
    return bytes + text.size() + 5 * std::ranges::count_if(text, needs_escape);
  }
  if (!value.is_structured()) return bytes;
  for (auto item = value.begin(); item != value.end(); ++item) {
    bytes += held_bytes(*item) + (value.is_object() ? item.key().size() : 0);
  }
  return bytes;
}

Json parse_untrusted(std::string_view text, JsonLimits limits) {
  Builder builder(limits);
  Json::sax_parse(text, &builder);
  return builder.take_document();
}

Json parse_untrusted(std::FILE* file, JsonLimits limits) {
  Builder builder(limits);
  Json::sax_parse(file, &builder);
  return builder.take_document();
}

bool is_marked_private(const Json& object) {
  const auto content = object.find("content");
  const bool has_parts = content != object.end() && content->is_array();
  return has_private_key(object) ||
         (has_parts && std::any_of(content->begin(), content->end(), has_private_key));
}

Json tool_call_json(const ToolCall& call, Json arguments) {
  Json json{{"id", call.id},
            {"type", "function"},
            {"function", {{"name", call.name}, {"arguments", std::move(arguments)}}}};
  if (call.extra_content) json["extra_content"] = *call.extra_content;
  return json;
}

}  // namespace apps
}  // namespace sedum

// Lets pytest put the text layer beside `tokenizers` and Transformers. Reads one JSON request from
// each line of standard input, and answers each with a line:
//
//   {"load": PATH}                                 -> {"size"}
//   {"encode": TEXT, "add_special", "plain"}       -> {"ids"}
//   {"decode": IDS}                                -> {"text"}
//   {"render": TEMPLATE, "messages", "tools", ...} -> {"text", "ids"}
//
// A failure is answered with {"error"}.
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "chat/openai.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"
#include "text/tokenizer_builder.h"

namespace sedum {
namespace {

class Probe {
 public:
  Result<Json> answer(const std::string& line) {
    SEDUM_ASSIGN(const Json request, parse_json(line));
    if (request.contains("load")) return load(request["load"]);
    if (!tokenizer_) return fail(ErrorKind::kInvalidArgument, "no tokenizer is loaded");
    if (request.contains("encode")) return encode(request);
    if (request.contains("render")) return render(request);
    return Json{{"text", tokenizer_->decode(request.at("decode").get<std::vector<Token>>())}};
  }

 private:
  Result<Json> load(const std::string& path) {
    std::ostringstream file;
    file << std::ifstream(path, std::ios::binary).rdbuf();
    tokenizer_.reset();
    SEDUM_ASSIGN(tables_, build_tokenizer_tables(file.view()));
    SEDUM_ASSIGN(tokenizer_, Tokenizer::open(bytes_of(tables_)));
    return Json{{"size", tokenizer_->size()}};
  }

  Result<Json> encode(const Json& request) const {
    const EncodeOptions options{.add_special = request.value("add_special", false),
                                .plain = request.value("plain", false)};
    SEDUM_ASSIGN(const auto ids, tokenizer_->encode(request["encode"].get<std::string>(), options));
    return Json{{"ids", ids}};
  }

  Result<Json> render(const Json& request) const {
    SEDUM_ASSIGN(const auto chat, ChatTemplate::compile(request["render"].get<std::string>()));
    const Json tools = request.value("tools", Json());
    const Json variables = request.value("variables", Json());
    Reservation memory;
    SEDUM_ASSIGN(const auto messages, read_messages(request.at("messages"), memory));
    const ChatInput input{.messages = messages,
                          .tools = &tools,
                          .variables = &variables,
                          .add_generation_prompt = request.value("add_generation_prompt", true)};
    SEDUM_ASSIGN(const Prompt prompt, chat.render(input, *tokenizer_));
    SEDUM_ASSIGN(const auto ids, tokenizer_->encode(prompt));
    return Json{{"text", prompt.text()}, {"ids", ids}};
  }

  std::string tables_;
  std::optional<Tokenizer> tokenizer_;
};

}  // namespace
}  // namespace sedum

int main() try {
  sedum::Probe probe;
  for (std::string line; std::getline(std::cin, line);) {
    const auto answer = probe.answer(line);
    const sedum::Json reply =
        answer.ok() ? *answer : sedum::Json{{"error", answer.error().message}};
    std::cout << sedum::dump_json(reply) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& exception) {
  std::cerr << "text_probe: " << exception.what() << '\n';
  return 1;
}

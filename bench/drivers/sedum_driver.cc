// sedum_driver model=FILE threads=N context=N
//
// Its own commands are `describe`, `limits`, and `render REQUEST`, which gives a prompt's tokens.
#include "protocol.h"
#include "sedum/sedum.hpp"

namespace bench {
namespace {

class SedumEngine final : public Engine {
 public:
  explicit SedumEngine(std::span<char*> arguments)
      : model_(option(arguments, "model"), {.threads = std::stoul(option(arguments, "threads"))}),
        session_(model_, {.context = std::stoul(option(arguments, "context"))}) {}

  std::size_t vocabulary_size() const override { return model_.vocabulary_size(); }
  std::size_t length() const override { return session_.length(); }
  void truncate(std::size_t length) override { session_.truncate(length); }

  std::vector<Token> tokenize(const std::string& text) const override {
    return model_.tokenize(text);
  }

  std::span<const float> feed(std::span<const Token> tokens, std::size_t rows) override {
    logits_.resize(rows * vocabulary_size());
    session_.feed(tokens, logits_);
    return logits_;
  }

  std::string answer(const std::string& command, const std::string& argument) override {
    if (command == "describe") return model_.describe();
    if (command == "limits") return model_.measure_limits();
    if (command == "render") return model_.render(argument);
    throw std::invalid_argument("there is no command named " + command);
  }

 private:
  sedum::Model model_;
  sedum::Session session_;
  std::vector<float> logits_;
};

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  return bench::serve<bench::SedumEngine>(std::span(arguments, count));
}

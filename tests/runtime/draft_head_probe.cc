// Shows what the C ABI does not: a draft head's logits, as floats on standard output.
//
//   draft_head_probe FILE HEAD_FILE BACKEND PROMPT_LENGTH TOKEN...
//
// After the prompt, the model checks the tokens four at a time, and three are accepted. The head
// then predicts, and follows each of the next two tokens as a guess.
#include <cstdio>

#include "runtime/draft_head_run.h"
#include "support/probe_main.h"

namespace sedum {
namespace {

Result<std::shared_ptr<Executor>> open(const std::string& path, const std::string& backend) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  SEDUM_ASSIGN(const auto model, Model::open(std::move(mapping), path));
  return Executor::create(model, {backend});
}

Status probe(std::span<const std::string> arguments) {
  SEDUM_ASSIGN(const auto executor, open(arguments[0], arguments[2]));
  SEDUM_ASSIGN(const auto owner,
               arguments[1] == arguments[0] ? executor : open(arguments[1], "cpu"));
  std::vector<Token> all;
  for (const std::string& token : arguments.subspan(4)) all.push_back(std::stoi(token));
  const std::span<const Token> tokens = all;
  SEDUM_ASSIGN(const auto session, Session::create(executor, /*context=*/0));
  SEDUM_TRY(session->feed(tokens.first(std::stoul(arguments[3])), {}));

  DraftHeadRun head(*session, *owner);
  const std::size_t vocabulary = executor->model().spec().vocabulary_size;
  std::vector<float> logits(4 * vocabulary);
  const std::span own = std::span(logits).first(vocabulary);
  for (std::size_t first = session->length(); first + 6 <= tokens.size(); first += 3) {
    const std::array<Token, 4> checked = {tokens[first], tokens[first + 1], tokens[first + 2], 0};
    SEDUM_TRY(session->feed(checked, logits, nullptr, head.hidden_states_for(checked.size())));
    for (std::size_t row = 0; row < 3; ++row) head.add(row, tokens[first + row + 1]);
    session->truncate(first + 3);
    for (std::size_t guess = 0; guess < 3; ++guess) {
      SEDUM_TRY(guess == 0 ? head.predict(own, nullptr)
                           : head.extend(tokens[first + 3 + guess], own, nullptr));
      std::fwrite(own.data(), sizeof(float), own.size(), stdout);
    }
  }
  return {};
}

}  // namespace
}  // namespace sedum

int main(int count, char** values) { return sedum::run_probe(sedum::probe, count, values); }

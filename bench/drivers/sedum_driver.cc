// sedum_driver model=FILE threads=N context=N
//
// Its own commands are `describe`, `limits`, `device`, `trim`, `render REQUEST`, `save FILE`,
// `restore FILE`, `together SESSIONS TOKENS` and `serve REQUEST`, which answers in a new session.
// `prepare FOLDER` makes a router with the calibration there; its cloud is never given consent.
// `route REQUEST` times a reply through it, and `reply REQUEST` one without. `add_adapter FOLDER`
// adds one named "bench", and `set_adapter NAME` chooses it, or none. `serve_all FILE` answers a
// request for each line, and `beside TOKENS` times a reply while another session reads a prompt
// that long.
#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <thread>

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

  void truncate(std::size_t length) override {
    session_.truncate(length);
    session_.feed({});  // So that what must be computed again is not timed with what follows.
  }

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
    if (command == "device") return sedum::describe_device();
    if (command == "serve") return sedum::Session(model_).generate(argument).finish();
    if (command == "prepare") return timed([&] { prepare_router(argument); });
    if (command == "route" || command == "reply") return timed_reply(argument, command == "route");
    if (command == "trim") return timed(sedum::trim_memory);
    if (command == "save") return timed([&] { session_.save(argument); });
    if (command == "restore") return timed([&] { session_.restore(argument); });
    if (command == "add_adapter") return timed([&] { model_.add_adapter("bench", argument); });
    if (command == "set_adapter") return timed([&] { session_.set_adapter(argument); });
    if (command == "together") return decode_together(argument);
    if (command == "beside") return decode_beside_prompt(std::stoul(argument));
    if (command == "serve_all") return serve_all(argument);
    throw std::invalid_argument("there is no command named " + command);
  }

 private:
  void prepare_router(const std::string& folder) {
    router_.emplace(sedum::RouterOptions{.url = "https://cloud.invalid",
                                         .transport = [](const auto&, auto&) {},
                                         .consent = [](std::string_view) { return false; },
                                         .folder = folder});
    router_->prepare(model_);
  }

  std::string timed_reply(const std::string& request, bool routed) {
    std::string done;
    const std::string time = timed([&] {
      done = (routed ? router_->generate(session_, request) : session_.generate(request)).finish();
    });
    return R"({"done": )" + done + ", " + time.substr(1);
  }

  // Whole replies, each sampled on a thread of its own.
  std::string decode_together(const std::string& argument) {
    std::istringstream words(argument);
    const std::size_t sessions = read_count(words);
    const std::string request =
        R"({"prompt": "A", "temperature": 1, "top_k": 40, "ignore_eos": true, )"
        R"("speculate": false, "max_tokens": )" +
        std::to_string(read_count(words)) + "}";
    return timed([&] {
      std::vector<std::jthread> users(sessions);
      for (std::jthread& user : users) {
        user = std::jthread([&] { sedum::Session(model_).generate(request).finish(); });
      }
    });
  }

  // The requests are the lines of a file, and several are answered at a time.
  std::string serve_all(const std::string& path) {
    constexpr std::size_t kAtOnce = 8;
    std::vector<std::string> lines;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) lines.push_back(line);
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> users(kAtOnce);
    for (std::future<void>& user : users) {
      user = std::async(std::launch::async, [&] {
        for (std::size_t index = next++; index < lines.size(); index = next++)
          lines[index] = sedum::Session(model_).generate(lines[index]).finish();
      });
    }
    for (std::future<void>& user : users) user.get();
    std::string replies;
    for (const std::string& reply : lines) replies += (replies.empty() ? "" : ", ") + reply;
    return R"({"replies": [)" + replies + "]}";
  }

  // Tokens a second: of a reply alone, and of that reply and a new prompt while they overlap.
  std::string decode_beside_prompt(std::size_t prompt_tokens) {
    constexpr std::size_t kAlone = 48;
    using Clock = std::chrono::steady_clock;
    const auto rate = [](std::size_t count, Clock::time_point since) {
      const std::chrono::duration<double> took = Clock::now() - since;
      return std::to_string(static_cast<double>(count) / took.count());
    };
    sedum::trim_memory();  // So that no snapshot holds the prompt.
    sedum::Session session(model_);
    sedum::Reply reply = session.generate(
        R"({"prompt": "A", "temperature": 1, "top_k": 40, "ignore_eos": true, "speculate": false})");
    while (session.length() < 4) reply.next();
    Clock::time_point start = Clock::now();
    std::size_t first = session.length();
    while (session.length() < first + kAlone) reply.next();
    const std::string alone = rate(session.length() - first, start);

    std::string prompt = "100";
    for (std::size_t index = 1; index < prompt_tokens; ++index)
      prompt += ", " + std::to_string(100 + index);
    std::atomic<bool> is_read = false;
    start = Clock::now();
    first = session.length();
    const std::jthread other([&] {
      sedum::Session(model_).generate(R"({"max_tokens": 1, "prompt": [)" + prompt + "]}").finish();
      is_read = true;
    });
    while (!is_read) reply.next();
    return R"({"decode_alone": )" + alone + R"(, "decode_beside": )" +
           rate(session.length() - first, start) + R"(, "prefill": )" + rate(prompt_tokens, start) +
           "}";
  }

  sedum::Model model_;
  sedum::Session session_;
  std::optional<sedum::Router> router_;
  std::vector<float> logits_;
};

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  return bench::guarded(bench::serve<bench::SedumEngine>, std::span(arguments, count));
}

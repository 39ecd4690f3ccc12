// llama.cpp behind the protocol, with the options that llama_driver.cc lists.
#pragma once

#include <gguf.h>

#include "llama_session.h"
#include "protocol.h"

namespace bench {

inline llama_model_params model_options(std::span<char*> arguments) {
  llama_model_params options = llama_model_default_params();
  options.use_extra_bufts = option(arguments, "repack") == "1";
  return options;
}

inline llama_context_params context_options(std::span<char*> arguments) {
  llama_context_params options = llama_context_default_params();
  options.n_ctx = options.n_batch = std::stoul(option(arguments, "context"));
  options.n_ubatch = std::stoul(option(arguments, "ubatch"));
  options.n_outputs_max = std::stoul(option(arguments, "rows"));
  options.n_threads = options.n_threads_batch = std::stoi(option(arguments, "threads"));
  options.flash_attn_type = option(arguments, "flash") == "1" ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                                                              : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  options.type_k = option(arguments, "cache") == "q8_0" ? GGML_TYPE_Q8_0 : GGML_TYPE_F16;
  options.type_v = options.type_k;
  options.no_perf = true;
  return options;
}

// Every tensor is read for each token, except embeddings that are not also the head, and the
// experts that it does not choose.
inline std::size_t weight_bytes_per_token(const std::string& path) {
  const std::unique_ptr<gguf_context, void (*)(gguf_context*)> file(
      gguf_init_from_file(path.c_str(), {.no_alloc = true}), gguf_free);
  const std::string architecture =
      gguf_get_val_str(file.get(), gguf_find_key(file.get(), "general.architecture"));
  const auto number = [&](const char* key) {
    return gguf_get_val_u32(file.get(), gguf_find_key(file.get(), (architecture + key).c_str()));
  };
  std::size_t bytes = 0;
  for (std::int64_t tensor = 0; tensor < gguf_get_n_tensors(file.get()); ++tensor) {
    const std::size_t size = gguf_get_tensor_size(file.get(), tensor);
    const std::string_view name = gguf_get_tensor_name(file.get(), tensor);
    bytes += name.ends_with("_exps.weight")
                 ? size / number(".expert_count") * number(".expert_used_count")
                 : size;
  }
  if (gguf_find_tensor(file.get(), "output.weight") >= 0) {
    bytes -= gguf_get_tensor_size(file.get(), gguf_find_tensor(file.get(), "token_embd.weight"));
  }
  return bytes;
}

class LlamaEngine : public Engine {
 public:
  explicit LlamaEngine(std::span<char*> arguments)
      : path_(option(arguments, "model")),
        session_(path_, model_options(arguments), context_options(arguments)) {}

  std::size_t vocabulary_size() const override { return session_.vocabulary_size(); }
  std::size_t length() const override { return session_.length(); }
  void truncate(std::size_t length) override { session_.truncate(length); }

  std::vector<Token> tokenize(const std::string& text) const override {
    std::vector<Token> tokens(text.size());
    tokens.resize(llama_tokenize(session_.vocabulary(), text.data(), text.size(), tokens.data(),
                                 tokens.size(), /*add_special=*/false, /*parse_special=*/true));
    return tokens;
  }

  std::span<const float> feed(std::span<const Token> tokens, std::size_t rows) override {
    return session_.feed(tokens, rows);
  }

  std::string answer(const std::string& command, const std::string& /*argument*/) override {
    if (command != "describe") throw std::invalid_argument("there is no command named " + command);
    return R"({"weight_bytes_per_token": )" + std::to_string(weight_bytes_per_token(path_)) +
           R"(, "avx512": )" + (ggml_cpu_has_avx512() ? "true" : "false") + "}";
  }

 protected:
  LlamaSession& session() { return session_; }

 private:
  std::string path_;
  LlamaSession session_;
};

}  // namespace bench

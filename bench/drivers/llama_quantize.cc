// llama_quantize source=FILE destination=FILE type=Q4_0|Q4_K_M|... threads=N
//
// Token ids on standard input, if there are any, are run through the source to make an importance
// matrix: the mean square of each input of each layer's products, as llama-imatrix collects it.
#include <cstring>
#include <map>

#include "llama_session.h"
#include "protocol.h"

namespace bench {
namespace {

constexpr std::size_t kWindow = 512;

// By the name of the weight.
using Importance = std::map<std::string, std::vector<float>>;

// llama.cpp first asks whether a node is wanted, and calls again when it has been computed.
bool add_squares(ggml_tensor* node, bool asking, void* importance) {
  if (asking)
    return node->op == GGML_OP_MUL_MAT && std::strncmp(node->src[0]->name, "blk.", 4) == 0;
  const ggml_tensor& input = *node->src[1];
  std::vector<float>& sums = (*static_cast<Importance*>(importance))[node->src[0]->name];
  sums.resize(input.ne[0]);
  const std::size_t stride = input.nb[1] / input.nb[0];
  for (std::int64_t token = 0; token < input.ne[1]; ++token) {
    const float* row = static_cast<const float*>(input.data) + token * stride;
    for (std::size_t column = 0; column < sums.size(); ++column) {
      sums[column] += row[column] * row[column];
    }
  }
  return true;
}

Importance measure_importance(const std::string& path, std::span<const Token> tokens, int threads) {
  Importance importance;
  llama_context_params options = llama_context_default_params();
  options.n_ctx = options.n_batch = options.n_ubatch = kWindow;
  options.n_threads = options.n_threads_batch = threads;
  options.cb_eval = add_squares;
  options.cb_eval_user_data = &importance;
  LlamaSession session(path, llama_model_default_params(), options);
  for (std::size_t start = 0; start < tokens.size(); start += kWindow) {
    const auto window = tokens.subspan(start, std::min(kWindow, tokens.size() - start));
    session.truncate(0);
    // The last layer runs only for the tokens whose logits are wanted.
    session.feed(window, window.size());
  }
  for (auto& [name, sums] : importance) {
    for (float& sum : sums) sum /= static_cast<float>(tokens.size());
  }
  return importance;
}

void quantize(std::span<char*> arguments) {
  const std::map<std::string, llama_ftype> types = {
      {"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0},     {"Q4_1", LLAMA_FTYPE_MOSTLY_Q4_1},
      {"Q5_0", LLAMA_FTYPE_MOSTLY_Q5_0},     {"Q5_1", LLAMA_FTYPE_MOSTLY_Q5_1},
      {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0},     {"Q2_K", LLAMA_FTYPE_MOSTLY_Q2_K},
      {"Q3_K_M", LLAMA_FTYPE_MOSTLY_Q3_K_M}, {"Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M},
      {"Q5_K_M", LLAMA_FTYPE_MOSTLY_Q5_K_M}, {"Q6_K", LLAMA_FTYPE_MOSTLY_Q6_K},
      {"IQ4_NL", LLAMA_FTYPE_MOSTLY_IQ4_NL}, {"IQ4_XS", LLAMA_FTYPE_MOSTLY_IQ4_XS},
      {"F16", LLAMA_FTYPE_MOSTLY_F16},       {"BF16", LLAMA_FTYPE_MOSTLY_BF16}};
  const std::string source = option(arguments, "source");
  llama_model_quantize_params options = llama_model_quantize_default_params();
  options.ftype = types.at(option(arguments, "type"));
  options.nthread = std::stoi(option(arguments, "threads"));

  Importance importance;
  std::vector<llama_model_imatrix_data> entries;
  if (const std::vector<Token> tokens = read_tokens(std::cin); !tokens.empty()) {
    importance = measure_importance(source, tokens, options.nthread);
    for (const auto& [name, means] : importance) {
      entries.push_back({name.c_str(), means.data(), means.size()});
    }
    entries.push_back({});
    options.imatrix = entries.data();
  }
  if (llama_model_quantize(source.c_str(), option(arguments, "destination").c_str(), &options) !=
      0) {
    throw std::runtime_error("llama.cpp cannot quantise " + source);
  }
}

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  try {
    bench::start_llama();
    bench::quantize(std::span(arguments, count));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << arguments[0] << ": " << error.what() << "\n";
    return 1;
  }
}

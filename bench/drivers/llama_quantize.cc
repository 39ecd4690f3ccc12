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
// A weight's inputs, by expert and column. An ordinary weight is one expert.
struct Squares {
  std::vector<float> sums;
  std::vector<float> counts;
};
using Importance = std::map<std::string, Squares>;

// llama.cpp first asks whether a node is wanted, and calls again when it has been computed.
bool add_squares(ggml_tensor* node, bool asking, void* importance) {
  const bool has_experts = node->op == GGML_OP_MUL_MAT_ID;
  if (asking) {
    return (has_experts || node->op == GGML_OP_MUL_MAT) &&
           std::strncmp(node->src[0]->name, "blk.", 4) == 0;
  }
  const ggml_tensor& input = *node->src[1];
  const std::size_t width = input.ne[0];
  Squares& squares = (*static_cast<Importance*>(importance))[node->src[0]->name];
  squares.counts.resize(node->src[0]->ne[2]);
  squares.sums.resize(squares.counts.size() * width);
  const auto add = [&](std::size_t expert, std::size_t offset) {
    const float* row = static_cast<const float*>(input.data) + offset / sizeof(float);
    for (std::size_t column = 0; column < width; ++column)
      squares.sums[expert * width + column] += row[column] * row[column];
    ++squares.counts[expert];
  };
  if (!has_experts) {
    for (std::int64_t token = 0; token < input.ne[1]; ++token) add(0, token * input.nb[1]);
    return true;
  }
  const ggml_tensor& chosen = *node->src[2];
  for (std::int64_t token = 0; token < chosen.ne[1]; ++token) {
    const auto* experts =
        static_cast<const std::int32_t*>(chosen.data) + token * chosen.nb[1] / sizeof(std::int32_t);
    for (std::int64_t slot = 0; slot < chosen.ne[0]; ++slot)
      add(experts[slot], token * input.nb[2] + slot % input.ne[1] * input.nb[1]);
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
  for (auto& [name, squares] : importance) {
    for (std::size_t index = 0; index < squares.sums.size(); ++index) {
      const float count = squares.counts[index * squares.counts.size() / squares.sums.size()];
      squares.sums[index] = count == 0 ? 1 : squares.sums[index] / count;
    }
  }
  return importance;
}

void quantize(std::span<char*> arguments) {
  const std::map<std::string, llama_ftype> types = {{"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0},
                                                    {"Q4_1", LLAMA_FTYPE_MOSTLY_Q4_1},
                                                    {"Q5_0", LLAMA_FTYPE_MOSTLY_Q5_0},
                                                    {"Q5_1", LLAMA_FTYPE_MOSTLY_Q5_1},
                                                    {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0},
                                                    {"Q2_K", LLAMA_FTYPE_MOSTLY_Q2_K},
                                                    {"Q3_K_M", LLAMA_FTYPE_MOSTLY_Q3_K_M},
                                                    {"Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M},
                                                    {"Q5_K_M", LLAMA_FTYPE_MOSTLY_Q5_K_M},
                                                    {"Q6_K", LLAMA_FTYPE_MOSTLY_Q6_K},
                                                    {"IQ4_NL", LLAMA_FTYPE_MOSTLY_IQ4_NL},
                                                    {"IQ4_XS", LLAMA_FTYPE_MOSTLY_IQ4_XS},
                                                    {"TQ1_0", LLAMA_FTYPE_MOSTLY_TQ1_0},
                                                    {"TQ2_0", LLAMA_FTYPE_MOSTLY_TQ2_0},
                                                    {"Q1_0", LLAMA_FTYPE_MOSTLY_Q1_0},
                                                    {"Q2_0", LLAMA_FTYPE_MOSTLY_Q2_0},
                                                    {"MXFP4_MOE", LLAMA_FTYPE_MOSTLY_MXFP4_MOE},
                                                    {"F16", LLAMA_FTYPE_MOSTLY_F16},
                                                    {"BF16", LLAMA_FTYPE_MOSTLY_BF16}};
  const std::string source = option(arguments, "source");
  llama_model_quantize_params options = llama_model_quantize_default_params();
  options.ftype = types.at(option(arguments, "type"));
  options.nthread = std::stoi(option(arguments, "threads"));

  Importance importance;
  std::vector<llama_model_imatrix_data> entries;
  if (const std::vector<Token> tokens = read_tokens(std::cin); !tokens.empty()) {
    importance = measure_importance(source, tokens, options.nthread);
    for (const auto& [name, squares] : importance) {
      entries.push_back({name.c_str(), squares.sums.data(), squares.sums.size()});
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

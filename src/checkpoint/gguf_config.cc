#include "checkpoint/gguf_config.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "checkpoint/checkpoint.h"
#include "nn/config.h"
#include "quant/decode.h"

namespace sedum {
namespace {

class ConfigTranslator {
 public:
  ConfigTranslator(const GgufFile& file, const Config& keys, std::string architecture)
      : file_(file), keys_(keys), architecture_(std::move(architecture)) {}

  Json take() { return std::move(config_); }

  void read_common(std::string_view model_type) {
    // Multi-token prediction layers come last, and are left out.
    const std::size_t blocks = keys_.size(key("block_count"), {.most = 1024});
    layers_ = blocks - keys_.size(key("nextn_predict_layers"),
                                  {.fallback = 0, .most = blocks - 1, .least = 0});
    const std::size_t width = size("embedding_length");
    const std::size_t heads = size("attention.head_count");
    head_dim_ = size("attention.key_length", std::max<std::size_t>(width / heads, 1));
    const auto table = file_.tensors().find("token_embd.weight");
    config_ = {
        {"model_type", model_type},
        {"vocab_size", table == file_.tensors().end() ? 1 : table->second.rows},
        {"tie_word_embeddings", !has_tensor("output.weight")},
        {"num_hidden_layers", layers_},
        {"max_position_embeddings", size("context_length")},
        {"hidden_size", width},
        {"intermediate_size", by_layer("feed_forward_length", has_experts() ? 1 : 0)[0]},
        {"num_attention_heads", heads},
        {"num_key_value_heads", std::ranges::max(by_layer("attention.head_count_kv", heads))},
        {"head_dim", head_dim_},
        {"rms_norm_eps", keys_.number(key("attention.layer_norm_rms_epsilon"))},
        {"attention_bias", has_tensor("blk.0.attn_output.bias")},
        {"rope_parameters", rope()}};
    if (const std::string cap = key("final_logit_softcapping"); keys_.has(cap)) {
      config_["final_logit_softcapping"] = keys_.number(cap);
    }
    if (has_experts()) read_experts(model_type);
    if (!keys_.flag(key("attention.causal"), true)) keys_.refuse("attention that is not causal");
    if (keys_.has("prism.hadamard.version")) keys_.refuse("`prism.hadamard`");
  }

  void read_llama() { config_["mlp_bias"] = has_tensor("blk.0.ffn_up.bias"); }

  void read_granite() {
    read_llama();
    if (!keys_.flag(key("rope.scaling.finetuned"), true)) keys_.refuse("a Granite without RoPE");
    const float usual = 1 / std::sqrt(static_cast<float>(head_dim_));
    config_.update({{"attention_multiplier", keys_.number(key("attention.scale"), usual)},
                    {"embedding_multiplier", keys_.number(key("embedding_scale"), 1)},
                    {"residual_multiplier", keys_.number(key("residual_scale"), 1)},
                    {"logits_scaling", keys_.number(key("logit_scale"))}});
  }

  void read_ministral3() {
    if (const std::string beta = key("attention.temperature_scale"); keys_.has(beta))
      config_["rope_parameters"]["llama_4_scaling_beta"] = keys_.number_or_zero(beta);
  }

  void read_qwen3_moe() {
    config_["norm_topk_prob"] = true;
    for (std::size_t layer = 0; layer < layers_; ++layer) {
      if (!has_tensor(formatted("blk.{}.ffn_gate_inp.weight", layer)))
        config_["mlp_only_layers"].push_back(layer);
    }
  }

  void read_gemma2() {
    // The file does not say, and only the 27B, which has 46 layers, differs.
    config_.update(
        {{"query_pre_attn_scalar",
          layers_ == 46 ? size("embedding_length") / size("attention.head_count") : head_dim_},
         {"sliding_window", size("attention.sliding_window", 4096)},
         {"attn_logit_softcapping", keys_.number(key("attn_logit_softcapping"), 50)}});
  }

  void read_lfm3() {
    read_windows();
    const std::vector<std::size_t> heads = by_layer("attention.head_count_kv", 0);
    for (std::size_t layer = 0; layer < layers_; ++layer) {
      if (heads[layer] == 0) config_["layer_types"][layer] = "conv";
    }
    config_.update({{"norm_eps", config_["rms_norm_eps"]},
                    {"conv_L_cache", size("shortconv.l_cache")},
                    {"use_sandwich_norm", has_tensor("blk.0.post_ffw_norm.weight")}});
  }

  void read_phi3() {
    const std::size_t window = count("attention.sliding_window");
    if (window > 0) config_["sliding_window"] = window;
  }

  void read_gemma3() {
    // Ollama's files state a logit softcap that the model does not have.
    if (keys_.has(key("rope.global.freq_base"))) config_.erase("final_logit_softcapping");
    read_windows();
    // The file does not say, and only the 27B, which has 62 layers, differs.
    config_["query_pre_attn_scalar"] =
        layers_ == 62 ? size("embedding_length") / size("attention.head_count") : head_dim_;
  }

  void read_gemma4() {
    const std::vector<std::size_t> slides = read_windows();
    const std::vector<std::size_t> heads = by_layer("attention.head_count_kv", 0);
    const std::vector<std::size_t> widths = by_layer("feed_forward_length", 0);
    const std::size_t global =
        std::min<std::size_t>(std::ranges::find(slides, 0) - slides.begin(), layers_ - 1);
    const bool values_are_keys = has_tensor(formatted("blk.{}.attn_k.weight", global)) &&
                                 !has_tensor(formatted("blk.{}.attn_v.weight", global));
    config_.update({{"head_dim", size("attention.key_length_swa")},
                    {"num_key_value_heads", heads[0]},
                    {"per_layer_config",
                     {{std::to_string(global),
                       {{"head_dim", head_dim_}, {"num_key_value_heads", heads[global]}}}}},
                    {"attention_k_eq_v", values_are_keys},
                    {"use_double_wide_mlp", widths.back() != widths[0]},
                    {"num_kv_shared_layers", count("attention.shared_kv_layers")},
                    {"hidden_size_per_layer_input", count("embedding_length_per_layer_input")}});
    const auto table = file_.tensors().find("per_layer_token_embd.weight");
    if (table != file_.tensors().end()) config_["vocab_size_per_layer_input"] = table->second.rows;
  }

  void read_lfm2() {
    if (count("attention.sliding_window") > 0) keys_.refuse("a sliding window in LFM2");
    for (const std::size_t heads : by_layer("attention.head_count_kv", 0)) {
      config_["layer_types"].push_back(heads == 0 ? "conv" : "full_attention");
    }
    config_.update({{"norm_eps", config_["rms_norm_eps"]},
                    {"block_auto_adjust_ff_dim", false},
                    {"conv_L_cache", size("shortconv.l_cache")}});
    if (!has_experts()) return;
    config_.update(
        {{"num_dense_layers", count("leading_dense_block_count")},
         {"routed_scaling_factor", keys_.number(key("expert_weights_scale"), 1)},
         {"use_expert_bias", has_tensor(formatted("blk.{}.exp_probs_b.bias", layers_ - 1))}});
  }

  void read_qwen3_5() {
    for (std::size_t layer = 0; layer < layers_; ++layer) {
      const bool recurs = has_tensor(formatted("blk.{}.ssm_a", layer));
      config_["layer_types"].push_back(recurs ? "linear_attention" : "full_attention");
    }
    const std::size_t value_heads = size("ssm.time_step_rank");
    config_.update({{"linear_conv_kernel_dim", size("ssm.conv_kernel")},
                    {"linear_num_key_heads", size("ssm.group_count")},
                    {"linear_key_head_dim", size("ssm.state_size")},
                    {"linear_num_value_heads", value_heads},
                    {"linear_value_head_dim", size("ssm.inner_size") / value_heads},
                    // Putting them back in order would cut across the blocks of `ssm_out`.
                    {"linear_value_heads_interleaved", true}});
    config_["rope_parameters"]["mrope_section"] = keys_.numbers(key("rope.dimension_sections"));
  }

 private:
  std::string key(std::string_view name) const { return formatted("{}.{}", architecture_, name); }
  bool has_tensor(const std::string& name) const { return file_.tensors().contains(name); }

  bool has_experts() const { return count("expert_count") > 0; }

  void read_experts(std::string_view model_type) {
    if (model_type.find("moe") == model_type.npos)
      keys_.refuse(formatted("a mixture of experts in the architecture `{}`", architecture_));
    config_.update(
        {{"num_experts", size("expert_count")},
         {"num_experts_per_tok", size("expert_used_count")},
         {"moe_intermediate_size", by_layer("expert_feed_forward_length", 1).back()},
         {"shared_expert_intermediate_size", count("expert_shared_feed_forward_length")}});
  }

  std::size_t size(std::string_view name, std::optional<std::size_t> fallback = {}) const {
    return keys_.size(key(name), {.fallback = fallback});
  }

  // Zero if it is not given.
  std::size_t count(std::string_view name) const {
    return keys_.size(key(name), {.fallback = 0, .least = 0});
  }

  bool is_list(std::string_view name) const {
    return keys_.has(key(name)) && file_.metadata()[key(name)].is_array();
  }

  // A size that is given once, or for each layer. With a fallback of zero it is required.
  std::vector<std::size_t> by_layer(std::string_view name, std::size_t fallback) const {
    std::vector<std::size_t> sizes;
    if (!is_list(name)) {
      sizes.assign(layers_, fallback == 0 ? size(name) : size(name, fallback));
      return sizes;
    }
    for (const float number : keys_.numbers(key(name))) {
      sizes.push_back(static_cast<std::size_t>(std::min(number, 1e9F)));
    }
    if (sizes.size() < layers_) keys_.refuse(formatted("a `{}` that leaves out layers", key(name)));
    sizes.resize(layers_);
    return sizes;
  }

  std::vector<float> factors(const std::string& name) const {
    const auto found = file_.tensors().find(name);
    if (found == file_.tensors().end()) return {};
    Tensor tensor = found->second;
    std::vector<std::uint8_t> row(unit_bytes(tensor.encoding, tensor.columns));
    if (const Mapping* file = file_holding(file_.files(), tensor)) {
      if (!file->read({tensor.data, row.size()}, row.data())) {
        keys_.note(fail(ErrorKind::kIo, "tensor `{}` cannot be read", name));
        return {};
      }
      tensor.data = row.data();
    }
    std::vector<float> values(tensor.columns);
    decode_row(tensor, 0, values.data());
    return values;
  }

  // RoPE's theta, for which Ollama's files have keys of their own.
  float base(std::string_view ollamas_name, std::string_view name, float fallback) const {
    return keys_.number(key(name), keys_.number(key(ollamas_name), fallback));
  }

  Json yarn(float factor) const {
    const auto scaling = [&](std::string_view name) {
      return key(formatted("rope.scaling.{}", name));
    };
    Json settings{{"rope_type", "yarn"},
                  {"factor", factor},
                  {"original_max_position_embeddings",
                   size("rope.scaling.original_context_length", size("context_length"))},
                  {"beta_fast", keys_.number(scaling("yarn_beta_fast"), 32)},
                  {"beta_slow", keys_.number(scaling("yarn_beta_slow"), 1)},
                  {"truncate", keys_.flag(scaling("yarn_truncate"), true)},
                  {"mscale", 1},
                  {"mscale_all_dim", keys_.number_or_zero(scaling("yarn_log_multiplier"))}};
    if (keys_.has(scaling("yarn_attn_factor")))
      settings["attention_factor"] = keys_.number(scaling("yarn_attn_factor"));
    return settings;
  }

  Json rope() const {
    const auto rope_dim = static_cast<double>(size("rope.dimension_count", head_dim_));
    Json rope{{"rope_theta",
               base("rope.global.freq_base", "rope.freq_base",
                    architecture_.starts_with("gemma") && architecture_ != "gemma2" ? 1e6F : 1e4F)},
              {"partial_rotary_factor", rope_dim / static_cast<double>(head_dim_)}};
    const std::string type = keys_.text(key("rope.scaling.type"), "none");
    const std::string factor =
        key(keys_.has(key("rope.scale_linear")) ? "rope.scale_linear" : "rope.scaling.factor");
    if (has_tensor("rope_factors_long.weight")) {
      rope.update(
          {{"rope_type", "longrope"},
           {"long_factor", factors("rope_factors_long.weight")},
           {"short_factor", factors("rope_factors_short.weight")},
           {"attention_factor", keys_.number(key("rope.scaling.attn_factor"), 1)},
           {"original_max_position_embeddings", size("rope.scaling.original_context_length")}});
    } else if (has_tensor("rope_freqs.weight")) {
      rope.update({{"rope_type", "per_pair"}, {"factors", factors("rope_freqs.weight")}});
    } else if (type == "yarn") {
      rope.update(yarn(keys_.number(factor, 1)));
    } else if (type != "none" || (keys_.has(factor) && !keys_.has(key("rope.scaling.type")))) {
      rope.update(
          {{"rope_type", type == "none" ? "linear" : type}, {"factor", keys_.number(factor, 1)}});
    }
    return rope;
  }

  // Returns, for each layer, nonzero if it has a sliding window.
  std::vector<std::size_t> read_windows() {
    constexpr std::string_view kPattern = "attention.sliding_window_pattern";
    std::vector<std::size_t> slides = by_layer(kPattern, 6);
    for (std::size_t layer = 0; layer < layers_; ++layer) {
      if (!is_list(kPattern)) slides[layer] = (layer + 1) % slides[layer];
      if (!keys_.has(key("attention.sliding_window"))) slides[layer] = 0;
      config_["layer_types"].push_back(slides[layer] == 0 ? "full_attention" : "sliding_attention");
    }
    config_["sliding_window"] = size("attention.sliding_window", 1);
    config_["rope_parameters"] = {
        {"full_attention", rope()},
        {"sliding_attention",
         {{"rope_theta", base("rope.local.freq_base", "rope.freq_base_swa", 1e4F)}}}};
    return slides;
  }

  const GgufFile& file_;
  const Config& keys_;
  std::string architecture_;
  std::size_t layers_ = 0;
  std::size_t head_dim_ = 0;
  Json config_;
};

struct Architecture {
  std::string_view name;
  std::string_view model_type;
  void (ConfigTranslator::*read)();  // What it has beyond the common keys, if anything.
};

constexpr Architecture kArchitectures[] = {
    {"gemma2", "gemma2", &ConfigTranslator::read_gemma2},
    {"gemma3", "gemma3_text", &ConfigTranslator::read_gemma3},
    {"gemma4", "gemma4_text", &ConfigTranslator::read_gemma4},
    {"granite", "granite", &ConfigTranslator::read_granite},
    {"granitemoe", "granitemoe", &ConfigTranslator::read_granite},
    {"lfm2", "lfm2", &ConfigTranslator::read_lfm2},
    {"lfm2moe", "lfm2_moe", &ConfigTranslator::read_lfm2},
    {"lfm3", "lfm3", &ConfigTranslator::read_lfm3},
    {"llama", "llama", &ConfigTranslator::read_llama},
    {"mistral3", "ministral3", &ConfigTranslator::read_ministral3},
    {"phi3", "phi3", &ConfigTranslator::read_phi3},
    {"qwen2", "qwen2", nullptr},
    {"qwen3", "qwen3", nullptr},
    {"qwen35", "qwen3_5_text", &ConfigTranslator::read_qwen3_5},
    {"qwen35moe", "qwen3_5_moe_text", &ConfigTranslator::read_qwen3_5},
    {"qwen3moe", "qwen3_moe", &ConfigTranslator::read_qwen3_moe},
    {"smollm3", "smollm3", &ConfigTranslator::read_llama},
};

}  // namespace

Result<Json> gguf_config(const GgufFile& file) {
  const Config keys(file.metadata());
  const std::string name = keys.text("general.architecture");
  if (const std::string type = keys.text("general.type", "model"); type != "model") {
    keys.refuse(formatted("a GGUF file of the type `{:.40}`", type));
  }
  SEDUM_TRY(keys.status());
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    known += formatted("{}{}", known.empty() ? "" : ", ", architecture.name);
    if (architecture.name != name) continue;
    ConfigTranslator translator(file, keys, name);
    translator.read_common(architecture.model_type);
    if (architecture.read != nullptr) (translator.*architecture.read)();
    SEDUM_TRY(keys.status());
    return translator.take();
  }
  return fail(ErrorKind::kUnsupported, "the architecture `{:.40}` is not supported; Sedum runs {}",
              name, known);
}

}  // namespace sedum

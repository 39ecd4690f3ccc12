#include "checkpoint/gguf_checkpoint.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "checkpoint/gguf_towers.h"

namespace sedum {
namespace {

struct Renaming {
  std::string_view from;
  std::string_view to;
  std::string_view family;  // A prefix of the families that it applies to.
};

// Without a layer's prefix, or the .weight or .bias. The first that fits is taken.
constexpr Renaming kRenamings[] = {
    {"model.embed_tokens", "token_embd"},
    {"model.embed_tokens_per_layer", "per_layer_token_embd"},
    {"model.per_layer_model_projection", "per_layer_model_proj"},
    {"model.per_layer_projection_norm", "per_layer_proj_norm"},
    {"model.norm", "output_norm"},
    {"model.embedding_norm", "output_norm", "lfm3"},
    {"model.embedding_norm", "token_embd_norm"},
    {"lm_head", "output"},
    {"input_layernorm", "attn_norm"},
    {"operator_norm", "attn_norm"},
    {"post_attention_layernorm", "post_attention_norm", "gemma"},
    {"post_attention_layernorm", "post_attention_norm", "qwen3_5"},
    {"post_attention_layernorm", "ffn_norm"},
    {"pre_feedforward_layernorm", "ffn_norm"},
    {"post_feedforward_layernorm", "post_ffw_norm"},
    {"post_operator_norm", "post_attention_norm"},
    {"post_ffn_norm", "post_ffw_norm"},
    {"self_attn.gate_proj", "attn_gate"},
    {"self_attn.qkv_proj", "attn_qkv"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"self_attn.out_proj", "attn_output"},
    {"self_attn.q_norm", "attn_q_norm"},
    {"self_attn.k_norm", "attn_k_norm"},
    {"self_attn.q_layernorm", "attn_q_norm"},
    {"self_attn.k_layernorm", "attn_k_norm"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.gate_up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
    {"feed_forward.w1", "ffn_gate"},
    {"feed_forward.w2", "ffn_down"},
    {"feed_forward.w3", "ffn_up"},
    {"mlp.gate", "ffn_gate_inp"},
    {"feed_forward.gate", "ffn_gate_inp"},
    {"block_sparse_moe.router.layer", "ffn_gate_inp"},
    {"feed_forward.expert_bias", "exp_probs_b.bias"},
    {"experts.gate_proj", "ffn_gate_exps"},
    {"experts.up_proj", "ffn_up_exps"},
    {"experts.down_proj", "ffn_down_exps"},
    {"experts.w1", "ffn_gate_exps"},
    {"experts.w2", "ffn_down_exps"},
    {"experts.w3", "ffn_up_exps"},
    {"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
    {"mlp.shared_expert.up_proj", "ffn_up_shexp"},
    {"mlp.shared_expert.down_proj", "ffn_down_shexp"},
    {"mlp.shared_expert_gate", "ffn_gate_inp_shexp"},
    {"conv.conv", "shortconv.conv"},
    {"conv.in_proj", "shortconv.in_proj"},
    {"conv.out_proj", "shortconv.out_proj"},
    {"linear_attn.in_proj_qkv", "attn_qkv"},
    {"linear_attn.in_proj_z", "attn_gate"},
    {"linear_attn.in_proj_a", "ssm_alpha"},
    {"linear_attn.in_proj_b", "ssm_beta"},
    {"linear_attn.conv1d", "ssm_conv1d"},
    {"linear_attn.A_log", "ssm_a"},
    {"linear_attn.dt_bias", "ssm_dt.bias"},
    {"linear_attn.norm", "ssm_norm"},
    {"linear_attn.out_proj", "ssm_out"},
    {"per_layer_input_gate", "inp_gate"},
    {"per_layer_projection", "proj"},
    {"post_per_layer_input_norm", "post_norm"},
    {"layer_scalar", "layer_output_scale.weight"},
};

// Projections of the same input, such as Q, K and V, that a file may fuse into one tensor.
struct Fusion {
  std::string_view part;
  std::string_view whole;
  std::size_t from_end;  // In parts of its own size. Zero means that it comes first.
};

constexpr Fusion kFusions[] = {
    {".attn_q.", ".attn_qkv.", 0},          {".attn_k.", ".attn_qkv.", 2},
    {".attn_v.", ".attn_qkv.", 1},          {".attn_qkv.", ".attn_qkv_gate.", 0},
    {".attn_gate.", ".attn_qkv_gate.", 1},  {".ssm_beta.", ".ssm_beta_alpha.", 0},
    {".ssm_alpha.", ".ssm_beta_alpha.", 1},
};

constexpr std::string_view kWithInterleavedRope[] = {"granite", "granitemoe", "idefics3",
                                                     "llama",   "ministral3", "smollm3"};

// Null if they do not fit. A vector's outputs are its columns.
std::optional<Tensor> outputs_of(Tensor whole, std::size_t from_end, std::size_t count) {
  const bool is_vector = whole.rows == 1 && is_float(whole.encoding);
  std::size_t& extent = is_vector ? whole.columns : whole.rows;
  if (std::max<std::size_t>(from_end, 1) * count > extent) return std::nullopt;
  const std::size_t first = from_end == 0 ? 0 : extent - from_end * count;
  whole.data += first * unit_bytes(whole.encoding, is_vector ? 1 : whole.columns);
  extent = count;
  return whole;
}

}  // namespace

std::string GgufCheckpoint::gguf_name(const std::string& name) const {
  constexpr std::string_view kLayers = "model.layers.";
  std::string_view stem = name;
  std::string prefix;
  if (stem.starts_with(kLayers)) {
    const std::size_t end = stem.find('.', kLayers.size()) + 1;
    prefix = formatted("blk.{}", stem.substr(kLayers.size(), end - kLayers.size()));
    stem.remove_prefix(end);
  }
  const std::string_view suffix =
      stem.ends_with(".weight") || stem.ends_with(".bias") ? stem.substr(stem.rfind('.')) : "";
  stem.remove_suffix(suffix.size());
  if (const std::size_t at = stem.find(".experts."); at != stem.npos) stem.remove_prefix(at + 1);
  const auto fits = [&](const Renaming& renaming) {
    return renaming.from == stem && model_spec_.family.starts_with(renaming.family);
  };
  const Renaming* found = std::ranges::find_if(kRenamings, fits);
  return formatted("{}{}{}", prefix, found == std::end(kRenamings) ? stem : found->to, suffix);
}

Result<Tensor> GgufCheckpoint::plain_or_fused(const std::string& name, std::size_t outputs) const {
  const auto& tensors = file_.tensors();
  if (tensors.contains(name)) return tensors.at(*used_.insert(name).first);
  for (const auto& [part, whole, from_end] : kFusions) {
    const std::size_t at = name.find(part);
    if (at == std::string::npos) continue;
    const auto fused = tensors.find(std::string(name).replace(at, part.size(), whole));
    if (fused == tensors.end()) continue;
    used_.insert(fused->first);
    if (const auto tensor = outputs_of(fused->second, from_end, outputs)) return *tensor;
  }
  return fail(ErrorKind::kCorrupt, "{} has no tensor `{}`, which its metadata needs", file_.path(),
              name);
}

Result<StoredTensor> GgufCheckpoint::find_in_towers(std::string name) const {
  const auto& tensors = towers_->tensors();
  // Many published files have the names of the MLP's two layers the wrong way round.
  const auto up = tensors.find("v.blk.0.ffn_up.weight");
  if (up != tensors.end() && up->second.rows < up->second.columns) {
    const bool is_up = name.find(".ffn_up.") != name.npos;
    const std::string_view own = is_up ? ".ffn_up." : ".ffn_down.";
    if (const std::size_t at = name.find(own); at != name.npos)
      name.replace(at, own.size(), is_up ? ".ffn_down." : ".ffn_up.");
  }
  const auto found = tensors.find(name);
  if (found == tensors.end()) {
    return fail(ErrorKind::kCorrupt, "{} has no tensor `{}`, which its metadata needs",
                towers_->path(), name);
  }
  used_.insert(name);
  return StoredTensor{.tensor = found->second,
                      .changed = true,
                      .file = file_holding(towers_->files(), found->second)};
}

Result<StoredTensor> GgufCheckpoint::find(const std::string& name, std::size_t outputs) const {
  if (const auto own = name_among_towers(name); own && towers_ != nullptr)
    return find_in_towers(*own);
  SEDUM_ASSIGN(const Tensor tensor, plain_or_fused(gguf_name(name), outputs));
  StoredTensor stored{
      .tensor = tensor, .changed = true, .file = file_holding(file_.files(), tensor)};
  const bool has_rope = name.find(".q_proj.") != name.npos || name.find(".k_proj.") != name.npos;
  if (has_rope && std::ranges::count(kWithInterleavedRope, model_spec_.family) > 0) {
    // llama.cpp interleaves RoPE's pairs, where Transformers has them half a head apart.
    stored.stored_index = [half = model_spec_.kv_caches.back().head_dim / 2](std::size_t row) {
      const std::size_t channel = row % (2 * half);
      return row - channel + channel % half * 2 + channel / half;
    };
  }
  return stored;
}

Result<std::vector<StoredTensor>> GgufCheckpoint::find_experts(const std::string& name,
                                                               std::size_t count) const {
  const std::string own = gguf_name(name);
  const std::string fused = own.substr(0, own.find(".ffn_")) + ".ffn_gate_up_exps.weight";
  const bool is_fused = !file_.tensors().contains(own) && file_.tensors().contains(fused) &&
                        own.find(".ffn_down") == own.npos;
  SEDUM_ASSIGN(const Tensor tensor, plain_or_fused(is_fused ? fused : own, 0));
  const StoredTensor stack{.tensor = tensor, .file = file_holding(file_.files(), tensor)};
  if (!is_fused) return unstack(stack, count);
  return unstack(stack, count, 2, own.find(".ffn_up") == own.npos ? 0 : 1);
}

Status GgufCheckpoint::check_all_used(const ModelSpec& model_spec) const {
  for (const std::string& name : model_spec.ignored) used_.insert(gguf_name(name));
  for (const GgufFile* file : {&file_, towers_}) {
    if (file == nullptr) continue;
    for (const auto& [name, tensor] : file->tensors()) {
      std::size_t layer = 0;
      if (name.starts_with("blk.")) std::from_chars(&name[4], name.data() + name.size(), layer);
      const bool only_drafts =
          layer >= model_spec.layers && model_spec.family.starts_with("qwen3_5");
      if (used_.contains(name) || name.starts_with("rope_f") || only_drafts) continue;
      // A tower's last layers may be stored, though its output is taken from before them.
      if (name.starts_with("v.blk.")) {
        std::from_chars(&name[6], name.data() + name.size(), layer);
        if (file->metadata().value("clip.vision.block_count", Json()) <= layer) continue;
      }
      return fail(ErrorKind::kUnsupported, "{} has the tensor `{:.80}`, which Sedum has no use for",
                  file->path(), name);
    }
  }
  return {};
}

}  // namespace sedum

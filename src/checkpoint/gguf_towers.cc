#include "checkpoint/gguf_towers.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "nn/config.h"
#include "nn/vision_config.h"
#include "platform/folder.h"

namespace sedum {
namespace {

struct Pairing {
  std::string_view architecture;
  std::string_view projector;
  std::string_view text_type;
  std::string_view model_type;
};

constexpr Pairing kPairings[] = {
    {"gemma3", "gemma3", "gemma3_text", "gemma3"},
    {"gemma4", "gemma4v", "gemma4_text", "gemma4"},
    {"llama", "idefics3", "llama", "idefics3"},
    {"lfm2", "lfm2", "lfm2", "lfm2_vl"},
    {"qwen35", "qwen3vl_merger", "qwen3_5_text", "qwen3_5"},
    {"qwen35moe", "qwen3vl_merger", "qwen3_5_moe_text", "qwen3_5_moe"},
};

struct PartRenaming {
  std::string_view from;
  std::string_view to;
};

// Each is a part of a name. All that fit are applied, in this order.
constexpr PartRenaming kPartRenamings[] = {
    {".linear.", "."},
    {"audio_tower.layers.", "a.blk."},
    {"audio_tower.subsample_conv_projection.layer", "a.conv1d."},
    {"audio_tower.subsample_conv_projection.input_proj_linear", "a.input_projection"},
    {"audio_tower.output_proj", "a.pre_encode.out"},
    {"audio_tower.embedding_projection", "mm.a.input_projection"},
    {".conv.weight", ".weight"},
    {"feed_forward1.ffw_layer_1", "ffn_up"},
    {"feed_forward1.ffw_layer_2", "ffn_down"},
    {"feed_forward1.pre_layer_norm", "ffn_norm"},
    {"feed_forward1.post_layer_norm", "ffn_post_norm"},
    {"feed_forward2.ffw_layer_1", "ffn_up_1"},
    {"feed_forward2.ffw_layer_2", "ffn_down_1"},
    {"feed_forward2.pre_layer_norm", "ffn_norm_1"},
    {"feed_forward2.post_layer_norm", "ffn_post_norm_1"},
    {"lconv1d.conv_norm", "norm_conv"},
    {"lconv1d.pre_layer_norm", "conv_norm"},
    {"lconv1d.linear_start", "conv_pw1"},
    {"lconv1d.depthwise_conv1d", "conv_dw"},
    {"lconv1d.linear_end", "conv_pw2"},
    {"norm_pre_attn", "attn_pre_norm"},
    {"norm_post_attn", "attn_post_norm"},
    {"norm_out", "ln2"},
    {"self_attn.per_dim_scale", "per_dim_scale.weight"},
    {"self_attn.relative_k_proj", "attn_k_rel"},
    {"self_attn.post", "attn_out"},

    {"vision_tower.encoder.layers.", "v.blk."},
    {"vision_tower.blocks.", "v.blk."},
    {"vision_tower.embeddings.patch_embedding", "v.patch_embd"},
    {"vision_tower.patch_embedder.input_proj", "v.patch_embd"},
    {"vision_tower.patch_embed.proj", "v.patch_embd"},
    {"vision_tower.patch_embed.second_frame.weight", "v.patch_embd.weight.1"},
    {"vision_tower.embeddings.position_embedding", "v.position_embd"},
    {"vision_tower.patch_embedder.position_embedding_table", "v.position_embd.weight"},
    {"vision_tower.pos_embed", "v.position_embd"},
    {"vision_tower.post_layernorm", "v.post_ln"},
    {"vision_tower.merger.norm", "v.post_ln"},
    {"vision_tower.merger.linear_fc1", "mm.0"},
    {"vision_tower.merger.linear_fc2", "mm.2"},
    {"multi_modal_projector.modality_projection.proj", "mm.model.fc"},
    {"multi_modal_projector.mm_soft_emb_norm", "mm.soft_emb_norm"},
    {"multi_modal_projector.mm_input_projection_weight", "mm.input_projection.weight"},
    {"multi_modal_projector.embedding_projection", "mm.input_projection"},
    {"multi_modal_projector.layer_norm", "mm.input_norm"},
    {"multi_modal_projector.linear_", "mm."},
    {".layer_norm", ".ln"},
    {".norm1", ".ln1"},
    {".norm2", ".ln2"},
    {"input_layernorm", "ln1"},
    {"post_attention_layernorm", "attn_post_norm"},
    {"pre_feedforward_layernorm", "ln2"},
    {"post_feedforward_layernorm", "ffn_post_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_out"},
    {"self_attn.out_proj", "attn_out"},
    {"self_attn.q_norm", "attn_q_norm"},
    {"self_attn.k_norm", "attn_k_norm"},
    {"attn.qkv", "attn_qkv"},
    {"attn.proj", "attn_out"},
    {"mlp.fc1", "ffn_up"},
    {"mlp.fc2", "ffn_down"},
    {"mlp.linear_fc1", "ffn_up"},
    {"mlp.linear_fc2", "ffn_down"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
};

std::string projector_of(const Config& keys) {
  return keys.text("clip.vision.projector_type", keys.text("clip.projector_type", ""));
}

// Publishers differ in case and punctuation.
std::string letters_of_name(const Config& keys) {
  std::string name = lower_case(keys.text("general.name", ""));
  std::erase_if(name, [](char letter) { return !is_alphanumeric(letter); });
  return name;
}

class TowerTranslator {
 public:
  TowerTranslator(const GgufFile& file, const Config& keys, Json& config)
      : file_(file), keys_(keys), config_(config) {}

  void read(std::string_view projector) {
    tower() = {{"hidden_size", size("embedding_length")},
               {"intermediate_size", size("feed_forward_length")},
               {"num_hidden_layers", size("block_count")},
               {"num_attention_heads", size("attention.head_count")},
               {"image_size", size("image_size")},
               {"patch_size", size("patch_size")},
               {"layer_norm_eps", keys_.number("clip.vision.attention.layer_norm_epsilon")},
               {"channels_first", true}};
    processor() = {{"image_mean", keys_.numbers("clip.vision.image_mean")},
                   {"image_std", keys_.numbers("clip.vision.image_std")}};
    if (projector == "gemma3") read_gemma3();
    if (projector == "gemma4v") read_gemma4();
    if (projector == "idefics3") read_idefics3();
    if (projector == "lfm2") read_lfm2();
    if (projector == "qwen3vl_merger") read_qwen3_5();
  }

 private:
  Json& tower() { return config_["vision_config"]; }
  Json& processor() { return config_[kProcessorKey]; }
  std::size_t size(const std::string& key, std::optional<std::size_t> fallback = {}) const {
    return keys_.size("clip.vision." + key, {.fallback = fallback});
  }
  // An empty one, if the file lacks it.
  Tensor tensor(const std::string& name) const {
    const auto found = file_.tensors().find(name);
    return found == file_.tensors().end() ? Tensor{} : found->second;
  }
  std::size_t tokens_in_tile(std::size_t merged) const {
    const std::size_t side = size("image_size") / size("patch_size") / merged;
    return side * side;
  }

  void read_gemma3() {
    const std::size_t tokens = tokens_in_tile(size("projector.scale_factor", 4));
    config_["mm_tokens_per_image"] = tokens;
    processor().update({{"size", {{"width", size("image_size")}, {"height", size("image_size")}}},
                        {"image_seq_length", tokens}});
  }

  void read_gemma4() {
    const std::size_t heads = size("attention.head_count");
    tower().update({{"num_key_value_heads", heads},
                    {"head_dim", size("embedding_length") / heads},
                    {"rms_norm_eps", Json(tower()["layer_norm_eps"])},
                    {"position_embedding_size", tensor("v.position_embd.weight").rows / 2},
                    {"use_clipped_linears", tensor("v.blk.0.attn_q.input_max").rows > 0}});
    processor()["patch_size"] = size("patch_size");
    if (!keys_.flag("clip.has_audio_encoder", false)) return;
    config_["audio_config"] = {
        {"hidden_size", keys_.size("clip.audio.embedding_length")},
        {"num_hidden_layers", keys_.size("clip.audio.block_count")},
        {"num_attention_heads", keys_.size("clip.audio.attention.head_count")},
        {"subsampling_conv_channels",
         {tensor("a.conv1d.0.weight").rows, tensor("a.conv1d.1.weight").rows}},
        {"conv_kernel_size", tensor("a.blk.0.conv_dw.weight").columns},
        {"use_clipped_linears", tensor("a.blk.0.attn_q.input_max").rows > 0},
        {"output_proj_dims", tensor("a.pre_encode.out.weight").rows}};
  }

  void read_idefics3() {
    const std::size_t merged = size("projector.scale_factor");
    const std::size_t tile = size("image_size");
    config_["scale_factor"] = merged;
    processor().update({{"size", {{"longest_edge", size("preproc_image_size", 4 * tile)}}},
                        {"max_image_size", {{"longest_edge", tile}}},
                        {"image_seq_len", tokens_in_tile(merged)}});
  }

  void read_lfm2() {
    const std::size_t merged = size("projector.scale_factor");
    tower()["num_patches"] = tensor("v.position_embd.weight").rows;
    config_.update({{"downsample_factor", merged},
                    {"projector_hidden_size", tensor("mm.1.weight").rows},
                    {"projector_bias", tensor("mm.1.bias").rows > 0},
                    {"projector_use_layernorm", tensor("mm.input_norm.weight").rows > 0}});
    const std::string filter = keys_.text("clip.vision.image_resize_algo", "bilinear");
    processor().update(
        {{"encoder_patch_size", size("patch_size")},
         {"downsample_factor", merged},
         {"tile_size", size("preproc_tile_size", 512)},
         {"min_tiles", size("preproc_min_tiles", 2)},
         {"max_tiles", size("preproc_max_tiles", 10)},
         {"max_pixels_tolerance", keys_.number("clip.vision.preproc_max_pixels_tolerance", 2)},
         {"resample", filter == "lanczos"   ? 1
                      : filter == "bicubic" ? 3
                                            : 2}});  // As in Pillow.
  }

  // The file does not hold the bounds on a picture's size, so they are the published ones.
  void read_qwen3_5() {
    const std::size_t merged = size("spatial_merge_size");
    tower().update({{"depth", size("block_count")},
                    {"num_heads", size("attention.head_count")},
                    {"spatial_merge_size", merged},
                    {"num_position_embeddings", tensor("v.position_embd.weight").rows},
                    {"frames_apart", true}});
    processor().update({{"patch_size", size("patch_size")},
                        {"merge_size", merged},
                        {"min_pixels", size("image_min_pixels", 1 << 16)},
                        {"max_pixels", size("image_max_pixels", 1 << 24)}});
  }

  const GgufFile& file_;
  const Config& keys_;
  Json& config_;
};

}  // namespace

bool is_companion_name(const std::string& path) {
  const std::string name = lower_case(path.substr(path.rfind('/') + 1));
  return name.find("mmproj") != name.npos && name.ends_with(".gguf") && !name.starts_with('.');
}

std::vector<std::string> companion_names(std::vector<std::string> names) {
  std::erase_if(names, std::not_fn(is_companion_name));
  // F16 and BF16 lose nothing, at half the size of F32.
  std::ranges::sort(names, {}, [](const std::string& name) {
    return std::pair(lower_case(name).find("f16") == name.npos, lower_case(name));
  });
  return names;
}

std::vector<std::string> companions_beside(const std::string& model_path) {
  const std::string folder = model_path.substr(0, model_path.find_last_of("/\\") + 1);
  Result<std::vector<std::string>> names = list_folder(folder.empty() ? "." : folder);
  if (!names.ok()) return {};  // A phone may let an app read one file, and not its folder.
  std::vector<std::string> paths = companion_names(*std::move(names));
  for (std::string& path : paths) path.insert(0, folder);
  return paths;
}

Kinship kinship_of(const GgufFile& towers, const GgufFile& model) {
  const Config tower_keys(towers.metadata());
  const Config model_keys(model.metadata());
  const std::string architecture = model_keys.text("general.architecture");
  const bool is_paired = std::ranges::any_of(kPairings, [&](const Pairing& pairing) {
    return pairing.architecture == architecture && pairing.projector == projector_of(tower_keys);
  });
  if (!is_paired || tower_keys.size("clip.vision.projection_dim") !=
                        model_keys.size(architecture + ".embedding_length")) {
    return Kinship::kUnrelated;
  }
  const std::string tower_name = letters_of_name(tower_keys);
  const std::string model_name = letters_of_name(model_keys);
  if (tower_name == model_name) return Kinship::kSame;
  const bool are_alike = model_name.find(tower_name) != std::string::npos ||
                         tower_name.find(model_name) != std::string::npos;
  return are_alike ? Kinship::kAlike : Kinship::kUnrelated;
}

Result<Json> config_with_towers(Json text_config, const GgufFile& towers) {
  const Config keys(towers.metadata());
  const std::string projector = projector_of(keys);
  const std::string text_type = text_config["model_type"];
  const Pairing* pairing = std::ranges::find_if(kPairings, [&](const Pairing& each) {
    return each.projector == projector && each.text_type == text_type;
  });
  if (pairing == std::end(kPairings))
    return fail(ErrorKind::kUnsupported, "the projector `{:.40}` is not supported", projector);
  Json config{{"model_type", pairing->model_type},
              {"text_config", std::move(text_config)},
              {kHasTowersKey, true}};
  TowerTranslator(towers, keys, config).read(projector);
  SEDUM_TRY(keys.status());
  return config;
}

std::optional<std::string> name_among_towers(std::string_view name) {
  if (!name.starts_with("vision_tower.") && !name.starts_with("audio_tower.") &&
      !name.starts_with("multi_modal_projector.")) {
    return std::nullopt;
  }
  std::string renamed(name);
  for (const auto& [from, to] : kPartRenamings) {
    if (const std::size_t at = renamed.find(from); at != renamed.npos)
      renamed.replace(at, from.size(), to);
  }
  return renamed;
}

}  // namespace sedum

#include "checkpoint/safetensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/json.h"
#include "checkpoint/side_files.h"
#include "platform/folder.h"
#include "platform/path.h"

namespace sedum {
namespace {

constexpr std::uint64_t kMaxHeaderBytes = 16 << 20;

Result<std::set<std::string>> list_files(const std::string& folder) {
  const std::string single = folder + "/model.safetensors";
  const std::string index_path = single + ".index.json";
  if (path_status(single).kind != PathKind::kMissing) return std::set{single};
  if (path_status(index_path).kind == PathKind::kMissing) {
    return fail(ErrorKind::kNotFound,
                "{} has no model.safetensors; save the checkpoint in the safetensors format",
                folder);
  }

  SEDUM_ASSIGN(const Reservation room, reserve_for_json(json_file_bytes(index_path)));
  SEDUM_ASSIGN(const std::string text, read_file(index_path, kMaxHeaderBytes));
  const Result<Json> index = parse_json(text);
  if (!index.ok() || !index->contains("weight_map")) {
    return fail(ErrorKind::kCorrupt, "{} is not JSON with a `weight_map`", index_path);
  }
  std::set<std::string> paths;
  for (const Json& file : index->at("weight_map")) {
    const std::string name = file.is_string() ? file.get<std::string>() : "/";
    if (start_of_name(name) != 0) {
      return fail(ErrorKind::kCorrupt, "{} names {:.80}, which is not a file beside it", index_path,
                  dump_json(file));
    }
    paths.insert(formatted("{}/{}", folder, name));
  }
  return paths;
}

std::optional<Encoding> encoding_of(std::string_view type) {
  if (type == "F32") return Encoding::kF32;
  if (type == "F16") return Encoding::kF16;
  if (type == "BF16") return Encoding::kBf16;
  return std::nullopt;
}

// Checkpoints put the same parts under many names. This gives the one that families use.
std::string canonical_name(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {
      {"model.language_model.", "model."},
      {"model.text_model.", "model."},
      {"language_model.", ""},
      {"embed_tokens.", "model.embed_tokens."},
      {"layers.", "model.layers."},
      {"norm.", "model.norm."},
      {"model.vision_model.", "vision_tower."},
      {"model.vision_tower.vision_model.", "vision_tower."},
      {"model.vision_tower.", "vision_tower."},
      {"vision_tower.vision_model.", "vision_tower."},
      {"model.visual.", "vision_tower."},
      {"visual.", "vision_tower."},
      {"model.audio_tower.", "audio_tower."},
      {"model.embed_audio.", "audio_tower."},
      {"model.embed_vision.", "multi_modal_projector."},
      {"model.connector.", "multi_modal_projector."},
      {"model.multi_modal_projector.", "multi_modal_projector."},
      {"model.mtp.", "mtp."},
      {"bert.", ""},
      {"distilbert.", ""},
      {"mpnet.", ""},
      {"roberta.", ""}};
  for (const auto& [from, to] : kRenamed) {
    if (name.starts_with(from)) return formatted("{}{}", to, name.substr(from.size()));
  }
  return std::string(name);
}

}  // namespace

Result<Safetensors> Safetensors::open(const std::string& folder) {
  Safetensors checkpoint(folder);
  SEDUM_ASSIGN(const std::set<std::string> paths, list_files(folder));
  for (const std::string& path : paths) SEDUM_TRY(checkpoint.add_file(path));
  SEDUM_ASSIGN(const std::vector<Module> modules, read_modules(folder));
  for (const Module& module : modules) {
    if (module.kind != Module::Kind::kDense) continue;
    Safetensors layer(folder);
    SEDUM_TRY(layer.add_file(formatted("{}/{}/model.safetensors", folder, module.folder)));
    std::ranges::move(layer.files_, std::back_inserter(checkpoint.files_));
    for (const auto& [name, entry] : layer.entries_)
      checkpoint.entries_[formatted("dense.{}.{}", module.folder, name)] = entry;
  }
  return checkpoint;
}

Status Safetensors::add_file(const std::string& path, std::string_view prefix) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  const Mapping& file = files_.emplace_back(std::move(mapping));
  SEDUM_TRY(add_bytes(file.bytes(), path, prefix));
  // Reading the header can map megabytes around it.
  file.release(file.bytes());
  return {};
}

Status Safetensors::add_bytes(Bytes bytes, const std::string& path, std::string_view prefix) {
  const auto damaged = [&](std::string_view how) {
    return fail(ErrorKind::kCorrupt, "{} is damaged: {}; download it again", path, how);
  };
  const Mapping* file =
      !files_.empty() && files_.back().data() == bytes.data() ? &files_.back() : nullptr;
  std::vector<std::uint8_t> copy;
  const auto view = [&](Bytes part) {
    return file == nullptr ? part : file->view(part, copy, path);
  };
  if (is_lfs_pointer(bytes, file)) {
    return fail(ErrorKind::kCorrupt, "{} is only a Git LFS pointer; run `git lfs pull`", path);
  }

  constexpr std::size_t kPrefix = sizeof(std::uint64_t);
  SEDUM_ASSIGN(const Bytes start, view(bytes.first(std::min(kPrefix, bytes.size()))));
  const auto text = start.size() < kPrefix
                        ? std::nullopt
                        : slice(bytes, kPrefix, read_unaligned<std::uint64_t>(start.data()));
  if (!text || text->size() > kMaxHeaderBytes)
    return damaged("its header is truncated or too large");
  SEDUM_ASSIGN(const Reservation room, reserve_for_json(text->size()));
  SEDUM_ASSIGN(const Bytes json, view(*text));
  const Result<Json> header = parse_json(text_of(json));
  if (!header.ok() || !header->is_object()) return damaged("its header is not a JSON object");

  const Bytes body = bytes.subspan(kPrefix + text->size());
  for (const auto& [name, record] : header->items()) {
    const std::string known =
        canonical_name(name.starts_with(prefix) ? name.substr(prefix.size()) : name);
    if (name == "__metadata__") continue;
    try {
      const std::array<std::uint64_t, 2> range = record.at("data_offsets");
      const auto data = slice(body, range[0], range[1] - range[0]);
      if (!data) return damaged(formatted("it is truncated inside `{}`", name));
      entries_[known] = {.type = record.at("dtype"), .shape = record.at("shape"), .data = *data};
    } catch (const Json::exception&) {
      return damaged(formatted("the record of `{}` is malformed", name));
    }
  }
  return {};
}

std::vector<std::string> Safetensors::unused() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (!entry.used) names.push_back(name);
  }
  return names;
}

Status Safetensors::check_all_used(const ModelSpec& model_spec) const {
  for (const std::string& name : unused()) {
    // Older checkpoints hold RoPE's table.
    if (model_spec.ignores(name) || name.ends_with(".inv_freq")) continue;
    return fail(ErrorKind::kCorrupt, "{} has the tensor `{}`, which its config has no use for",
                label_, name);
  }
  return {};
}

Result<StoredTensor> Safetensors::find(const std::string& name, std::size_t /*outputs*/) const {
  // Gemma 4's has a table for each axis.
  return name.ends_with(".position_embedding_table") ? flattened(name, 2) : stored(name);
}

// Older checkpoints have a tensor for each expert. Newer ones stack them, with each expert's gate
// above its up, and Granite's have names of their own for those stacks.
Result<std::vector<StoredTensor>> Safetensors::find_experts(const std::string& name,
                                                            std::size_t count) const {
  constexpr std::string_view kList = "experts.";
  const std::string block = name.substr(0, name.rfind(kList));
  const std::string layer = name.substr(block.size() + kList.size());
  const bool is_down = layer.starts_with("down_proj") || layer.starts_with("w2");
  const bool is_up = layer.starts_with("up_proj") || layer.starts_with("w3");
  for (const char* stack : {is_down ? "experts.down_proj" : "experts.gate_up_proj",
                            is_down ? "output_linear.weight" : "input_linear.weight"}) {
    if (!contains(block + stack)) continue;
    SEDUM_ASSIGN(const StoredTensor whole, flattened(block + stack, 2));
    return unstack(whole, count, is_down ? 1 : 2, is_up ? 1 : 0);
  }
  std::vector<StoredTensor> matrices(count);
  for (std::size_t index = 0; index < count; ++index) {
    SEDUM_ASSIGN(matrices[index], stored(formatted("{}{}{}.{}", block, kList, index, layer)));
  }
  return matrices;
}

std::size_t Safetensors::count_values(std::string_view suffix) const {
  std::size_t count = 0;
  for (const auto& [name, entry] : entries_) {
    if (name.ends_with(suffix)) count += entry.data.size() / (entry.type == "F32" ? 4 : 2);
  }
  return count;
}

// A convolution's weights are flattened to one row for each output channel.
Result<StoredTensor> Safetensors::stored(const std::string& name) const {
  return flattened(name, 1);
}

Result<StoredTensor> Safetensors::flattened(const std::string& name, std::size_t row_axes) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    return fail(ErrorKind::kCorrupt, "{} has no tensor `{}`, which its config needs", label_, name);
  }
  const Entry& entry = found->second;
  entry.used = true;
  const auto encoding = encoding_of(entry.type);
  if (!encoding) {
    return fail(ErrorKind::kUnsupported,
                "tensor `{}` has the type {:.20}; Sedum reads F32, F16 and BF16", name, entry.type);
  }
  const std::size_t rank = entry.shape.size();
  constexpr std::uint64_t kTooMany = kMaxRows + 1;
  Tensor tensor{*encoding, 1, 1, entry.data.data()};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    std::size_t& extent = axis < row_axes && rank > row_axes ? tensor.rows : tensor.columns;
    extent = std::min(extent * std::min(entry.shape[axis], kTooMany), kTooMany);
  }
  if (rank > 5 || tensor.rows > kMaxRows || tensor.columns > kMaxColumns || tensor.bytes() == 0 ||
      tensor.bytes() != entry.data.size()) {
    return fail(ErrorKind::kCorrupt,
                "the shape of tensor `{}` does not fit its use or its {} bytes", name,
                entry.data.size());
  }
  return StoredTensor{.tensor = tensor, .file = file_holding(files_, tensor)};
}

}  // namespace sedum

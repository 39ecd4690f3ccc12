#include "runtime/model.h"

#include "models/families.h"

namespace sedum {

Result<std::shared_ptr<const Model>> Model::open(Mapping mapping, const std::string& name) {
  SEDUM_ASSIGN(ModelFile file, ModelFile::open(std::move(mapping), name));
  std::shared_ptr<Model> model(new Model(std::move(file)));
  if (const Status read = model->read_parts(); !read.ok()) {
    return read.error().message.starts_with(name) ? read.error() : about(name, read.error());
  }
  return model;
}

Status Model::read_parts() {
  for (const std::string_view name :
       {kConfigEntry, kSettingsEntry, kTokenizerEntry, kTemplateEntry})
    SEDUM_TRY(file_.check_in_place(name));
  const auto required = [&](std::string_view name) -> Result<Bytes> {
    if (const auto blob = file_.blob(name)) return *blob;
    return fail(ErrorKind::kCorrupt, "it has no `{}`; convert it again", name);
  };
  SEDUM_ASSIGN(const Bytes config, required(kConfigEntry));
  SEDUM_ASSIGN(spec_, build_model_spec(text_of(config)));
  SEDUM_ASSIGN(const Bytes settings, required(kSettingsEntry));
  SEDUM_ASSIGN(settings_, Settings::parse(text_of(settings)));
  SEDUM_ASSIGN(const Bytes tables, required(kTokenizerEntry));
  SEDUM_ASSIGN(tokenizer_, Tokenizer::open(tables));
  if (const auto source = file_.blob(kTemplateEntry)) {
    SEDUM_ASSIGN(chat_template_, ChatTemplate::compile(text_of(*source)));
  }
  if (spec_.vision && kHasImages) {
    SEDUM_ASSIGN(attachment_processor_,
                 AttachmentProcessor::create(spec_, text_of(config), *tokenizer_));
  }

  std::vector<CachePrecision> precisions;
  for (const std::string& name : settings_.caches) {
    SEDUM_ASSIGN(precisions.emplace_back(), cache_precision_named(name));
  }
  SEDUM_ASSIGN(weights_, bind_weights(spec_, file_, precisions));
  for (const WeightSpec& weight : spec_.weights) {
    if (weight.is_vector()) SEDUM_TRY(file_.check_in_place(weight.name));
  }
  for (const KvCacheSpec& cache : spec_.kv_caches)
    SEDUM_TRY(file_.check_in_place(smoothing_name(cache)));
  return {};
}

}  // namespace sedum

// The results of embedding, of an index and of calibrating. Include sedum/results.hpp instead.
#pragma once

#include "sedum/cpp/json.hpp"

namespace sedum {
inline namespace v1 {

// From Embeddings::usage.
struct EmbeddingUsage {
  std::size_t dimensions = 0;
  std::size_t tokens = 0;
  std::size_t truncated = 0;  // How many texts were cut.
  SEDUM_JSON_MEMBERS(dimensions, tokens, truncated)
};

// ---- The index ----

// Index::search() gives a vector of these, the best first.
struct SearchHit {
  std::string text;
  std::string source;
  double score = 0;
  std::string heading;
  std::int64_t first_line = 0;
  std::int64_t last_line = 0;
  SEDUM_JSON_MEMBERS(text, source, score, heading, first_line, last_line)
};

// From Index::ground().
struct GroundedRequest {
  Json request;
  WithJson<std::vector<SearchHit>> sources;
  SEDUM_JSON_MEMBERS(request, sources)
};

struct SkippedFile {
  std::string source;
  std::string error;
  SEDUM_JSON_MEMBERS(source, error)
};

// From Index::add_text() and Index::add_path().
struct AddReport {
  std::size_t added = 0;  // These four count documents.
  std::size_t updated = 0;
  std::size_t unchanged = 0;
  std::size_t removed = 0;
  std::size_t passages = 0;  // That were embedded.
  std::size_t ignored = 0;   // Files of other kinds.
  std::vector<SkippedFile> skipped;
  SEDUM_JSON_MEMBERS(added, updated, unchanged, removed, passages, ignored, skipped)
};

// From Index::remove().
struct RemoveReport {
  std::vector<std::string> sources;
  SEDUM_JSON_MEMBERS(sources)
};

// From Index::describe().
struct IndexInfo {
  std::string folder;
  std::string model;
  std::size_t dimensions = 0;
  std::size_t documents = 0;
  std::size_t passages = 0;
  std::uint64_t bytes = 0;
  SEDUM_JSON_MEMBERS(folder, model, dimensions, documents, passages, bytes)
};

// Index::list() gives a vector of these.
struct IndexedDocument {
  std::string source;
  std::string format;
  std::uint64_t bytes = 0;
  std::size_t passages = 0;
  SEDUM_JSON_MEMBERS(source, format, bytes, passages)
};

// ---- Calibrating ----

// How well one of the router's decisions did on the examples that were held out. An AUROC is NaN if
// the device got all of them right, or all wrong.
struct DecisionQuality {
  double auroc = 0;
  double calibration_error = 0;
  double threshold = 0;
  double cloud_share = 0;
  double accuracy = 0;
  SEDUM_JSON_MEMBERS(auroc, calibration_error, threshold, cloud_share, accuracy)
};

// The accuracy that each way of choosing gives, when it sends this share to the cloud.
struct AccuracyPoint {
  double cloud_share = 0;
  double before_text = 0;
  double whole_answer = 0;
  double random = 0;
  double oracle = 0;
  SEDUM_JSON_MEMBERS(cloud_share, before_text, whole_answer, random, oracle)
};

// From calibrate(). Its own figures are for the decision that is made before any text.
struct CalibrationReport : DecisionQuality {
  DecisionQuality whole_answer;
  double probe_auroc = 0;
  double entropy_auroc = 0;
  std::vector<AccuracyPoint> curve;
  std::size_t examples = 0;
  std::vector<Json> held_out;
  std::string path;
  SEDUM_JSON_MEMBERS(auroc, calibration_error, threshold, cloud_share, accuracy, whole_answer,
                     probe_auroc, entropy_auroc, curve, examples, held_out, path)
};

}  // namespace v1
}  // namespace sedum

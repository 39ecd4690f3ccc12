// An operation, and one call of it. Operations are written over the blocking ABI, so that a job has
// the same checks and messages. Adding one is a function and a row in its file's table.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

#include "capi/support.h"
#include "jobs/registry.h"
#include "platform/file.h"

namespace sedum::jobs {

class Call;

enum class ValueType {
  kText,  // Or an array of its bytes, for a path that is not UTF-8.
  kTexts,
  kCount,
  kTokens,
  kNumber,
  kFlag,
  kJson,
};

struct ValueParameter {
  std::string_view name;
  ValueType type = ValueType::kText;
};

struct ObjectParameter {
  std::string_view name;
  ObjectType type;
  enum { kOne, kOptional, kList } count = kOne;
};

inline constexpr ObjectParameter kModel{"model", ObjectType::kModel};
inline constexpr ObjectParameter kSession{"session", ObjectType::kSession};
inline constexpr ObjectParameter kRouter{"router", ObjectType::kRouter};
inline constexpr ObjectParameter kIndex{"index", ObjectType::kIndex};
// A request names its images by their URLs, which last only as long as their handles.
inline constexpr ObjectParameter kImages{"images", ObjectType::kImage, ObjectParameter::kList};

enum class Duration {
  kInstant,    // It takes no lock that is held for long, and is over when sedum_job_start returns.
  kBounded,    // It queues with other calls of this operation on the same object.
  kOpenEnded,  // It may wait for the app, and deals with being cancelled by itself.
};

struct Operation {
  std::string_view name;
  Result<JobEvent> (*perform)(Call&);
  std::vector<ObjectParameter> objects;
  std::vector<ValueParameter> values;
  Duration duration = Duration::kBounded;
};

std::vector<Operation> model_operations();
std::vector<Operation> reply_operations();
std::vector<Operation> network_operations();
std::vector<Operation> index_operations();

class Call {
 public:
  // Checks the arguments, takes shares of their objects, and sets the work going.
  static Status start(const std::shared_ptr<Job>& job, std::string_view operation,
                      std::string_view arguments, std::string_view data);

  Job& job() const { return *job_; }
  const std::string& data() const { return data_; }
  void drop_data() { std::string().swap(data_); }

  // The arguments have their declared types. One that is absent or null is zero, false or empty.
  bool has(const char* name) const { return arguments_.contains(name); }
  template <typename T>
  T get(const char* name) const {
    return arguments_.value(name, T{});
  }
  // It saturates, so that the blocking ABI refuses what is too large for this machine.
  std::size_t size(const char* name) const;
  std::uint32_t flag(const char* name, std::uint32_t bit) const {
    return get<bool>(name) ? bit : 0;
  }
  // Whether `descriptor`, `offset` or `length` is given, and the file that it or `path` names.
  bool has_range() const { return has("descriptor") || has("offset") || has("length"); }
  Result<File> file() const;
  sedum_string text(const char* name) const;
  std::vector<sedum_string> texts(const char* name) const;

  sedum_model* model() const { return object<sedum_model>(ObjectType::kModel); }
  // For an operation on two models: the one that its list has second, if that is given.
  sedum_model* second_model() const {
    return objects_.size() < 2 ? nullptr : static_cast<sedum_model*>(objects_[1].value.get());
  }
  sedum_session* session() const { return object<sedum_session>(ObjectType::kSession); }
  sedum_router* router() const { return object<sedum_router>(ObjectType::kRouter); }
  sedum_index* index() const { return object<sedum_index>(ObjectType::kIndex); }
  sedum_recording* recording() const { return object<sedum_recording>(ObjectType::kRecording); }
  sedum_listener* listener() const { return object<sedum_listener>(ObjectType::kListener); }

  // A sedum_progress_callback whose context is the Call.
  static std::int32_t report_progress(void* call, const sedum_progress* progress);

  // Runs `function`, which takes where to put a buffer of JSON, and makes that the result.
  template <typename Function>
  static Result<JobEvent> json_from(const Function& function);

 private:
  template <typename T>
  T* object(ObjectType type) const {
    const auto found = std::ranges::find(objects_, type, &Object::type);
    return found == objects_.end() ? nullptr : static_cast<T*>(found->value.get());
  }

  Status read_arguments(std::string_view text);
  Status take_object(const ObjectParameter& parameter, const Json& handle);
  Status take_objects();
  Result<JobEvent> perform();
  static Status schedule(std::unique_ptr<Call> call);
  static void run(std::unique_ptr<Call> call);

  std::shared_ptr<Job> job_;
  const Operation* operation_ = nullptr;
  Json arguments_;
  std::string data_;
  std::vector<Object> objects_;
  Registry::Jobs earlier_;  // Cancelled jobs that must end before this one begins.
  std::string last_report_;
};

// Takes over an error of the blocking ABI.
Status checked(sedum_error* error);
// Takes over a buffer.
std::string content_of(sedum_buffer* buffer);

template <typename Function>
Result<JobEvent> Call::json_from(const Function& function) {
  sedum_buffer* json = nullptr;
  SEDUM_TRY(checked(function(&json)));
  return JobEvent{.text = content_of(json)};
}

// The result of an operation that gives nothing.
inline Result<JobEvent> nothing_from(sedum_error* error) {
  SEDUM_TRY(checked(error));
  return JobEvent{};
}

// Bytes that are usually text: as a JSON string, and exactly.
JobEvent text_result(std::string bytes);

}  // namespace sedum::jobs

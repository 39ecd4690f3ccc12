// Stands in for ONNX Runtime, and forwards to the library that SEDUM_TEST_ONNXRUNTIME names.
//
// SEDUM_TEST_FAULT    "start" lets no session be made. "N anything" fails the Nth run since that
//                     text last changed, and all later runs of the sessions that then exist.
//                     "wrong" negates the first result of every run, with no error.
// SEDUM_TEST_REFUSED  An operator that the provider is said to have left to another.
// SEDUM_TEST_LOG      A file that gets a line for each thing that the runtime is asked to do.
// SEDUM_TEST_VERSION  The version to claim.
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <tuple>

namespace {

const OrtApiBase* real_base;
const OrtApi* real;
const OrtModelEditorApi* real_editor;
OrtApi api;
OrtModelEditorApi editor;

std::mutex mutex;
std::map<const OrtSession*, bool> is_lost;
std::string last_fault;
long runs;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void note(const std::string& line) {
  if (std::FILE* file = std::fopen(variable("SEDUM_TEST_LOG").c_str(), "a")) {
    std::fprintf(file, "%s\n", line.c_str());
    std::fclose(file);
  }
}

// Qualcomm's emulator greets standard output as it loads, and tests read their results from there.
template <typename Create>
OrtStatus* without_greeting(const Create& create) {
  if (variable("SEDUM_NPU_PROVIDER") != "qnn-emulator") return create();
  std::fflush(stdout);
  const int output = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  OrtStatus* status = create();
  std::fflush(stdout);
  dup2(output, STDOUT_FILENO);
  close(output);
  return status;
}

template <typename Create>
OrtStatus* create_session(const char* how, OrtSession** out, const Create& create) {
  if (variable("SEDUM_TEST_FAULT") == "start")
    return real->CreateStatus(ORT_EP_FAIL, "Failed to create device");
  OrtStatus* status = without_greeting(create);
  if (status != nullptr) return status;
  note(how);
  const std::lock_guard lock(mutex);
  is_lost[*out] = false;
  return nullptr;
}

bool fails(const OrtSession* session) {
  const std::lock_guard lock(mutex);
  const std::string fault = variable("SEDUM_TEST_FAULT");
  if (fault != last_fault) runs = 0;
  last_fault = fault;
  if (++runs == std::strtol(fault.c_str(), nullptr, 10)) {
    for (auto& each : is_lost) each.second = true;
  }
  return is_lost[session];
}

OrtStatus* negate(OrtValue* tensor) {
  void* data = nullptr;
  size_t bytes = 0;
  if (OrtStatus* status = real->GetTensorMutableData(tensor, &data)) return status;
  if (OrtStatus* status = real->GetTensorSizeInBytes(tensor, &bytes)) return status;
  for (float& value : std::span(static_cast<float*>(data), bytes / sizeof(float))) value = -value;
  return nullptr;
}

// The CPU provider has a part for each node.
OrtStatus* name_taker(const OrtEpAssignedSubgraph* part, const char** out) noexcept {
  const OrtEpAssignedNode* const* nodes = nullptr;
  size_t count = 0;
  const char* kind = nullptr;
  if (OrtStatus* status = real->EpAssignedSubgraph_GetNodes(part, &nodes, &count)) return status;
  if (OrtStatus* status = real->EpAssignedNode_GetOperatorType(nodes[0], &kind)) return status;
  if (variable("SEDUM_TEST_REFUSED") != kind) return real->EpAssignedSubgraph_GetEpName(part, out);
  *out = "AnotherExecutionProvider";
  return nullptr;
}

void patch_editor() {
  editor = *real_editor;
  editor.CreateSessionFromModel = [](const OrtEnv* env, const OrtModel* model,
                                     const OrtSessionOptions* options, OrtSession** out) noexcept {
    return create_session("compile", out, [&] {
      return real_editor->CreateSessionFromModel(env, model, options, out);
    });
  };
  editor.CreateNode = [](const char* kind, const char* domain, auto... rest) noexcept {
    note(std::string("operator ") + domain + kind);
    return real_editor->CreateNode(kind, domain, rest...);
  };
}

void patch_api() {
  api = *real;
  api.EpAssignedSubgraph_GetEpName = name_taker;
  api.GetModelEditorApi = []() noexcept -> const OrtModelEditorApi* { return &editor; };
  api.CreateEnvWithCustomLogger = [](auto... arguments) noexcept {
    note("environment ORT_DISABLE_TELEMETRY=" + variable("ORT_DISABLE_TELEMETRY"));
    return real->CreateEnvWithCustomLogger(arguments...);
  };
  api.DisableTelemetryEvents = [](const OrtEnv* env) noexcept {
    note("telemetry off");
    return real->DisableTelemetryEvents(env);
  };
  api.CreateTensorAsOrtValue = [](OrtAllocator* allocator, const int64_t* shape, size_t rank,
                                  ONNXTensorElementDataType type, OrtValue** out) noexcept {
    note("type " + std::to_string(type));
    return real->CreateTensorAsOrtValue(allocator, shape, rank, type, out);
  };
  api.CreateSession = [](const OrtEnv* env, const char* path, const OrtSessionOptions* options,
                         OrtSession** out) noexcept {
    return create_session("load", out,
                          [&] { return real->CreateSession(env, path, options, out); });
  };
  api.Run = [](OrtSession* session, auto... rest) noexcept {
    if (fails(session)) return real->CreateStatus(ORT_ENGINE_ERROR, "NPU crashed. SSR detected.");
    note("run");
    OrtStatus* status = real->Run(session, rest...);
    if (status != nullptr || variable("SEDUM_TEST_FAULT") != "wrong") return status;
    return negate(*std::get<sizeof...(rest) - 1>(std::tuple(rest...)));
  };
}

OrtApiBase load() {
  void* library = dlopen(variable("SEDUM_TEST_ONNXRUNTIME").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    std::abort();
  }
  real_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))();
  real = real_base->GetApi(ORT_API_VERSION);
  real_editor = real->GetModelEditorApi();
  patch_editor();
  patch_api();
  return {[](uint32_t /*version*/) noexcept -> const OrtApi* { return &api; },
          []() noexcept {
            const char* claimed = std::getenv("SEDUM_TEST_VERSION");
            return claimed == nullptr ? real_base->GetVersionString() : claimed;
          }};
}

}  // namespace

const OrtApiBase* OrtGetApiBase() noexcept {
  static const OrtApiBase kBase = load();
  return &kBase;
}

#include "media/processor_settings.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

namespace sedum {

ProcessorSettings::ProcessorSettings(const Json& settings) : settings_(settings) {
  if (!settings.is_object()) refuse("configuration", "must be an object");
}

const Json* ProcessorSettings::find(std::string_view key) {
  const std::size_t dot = key.find('.');
  const auto outer = settings_.find(key.substr(0, dot));
  if (outer == settings_.end() || outer->is_null()) return nullptr;
  if (dot == key.npos) return &*outer;

  const auto inner = outer->find(key.substr(dot + 1));
  if (inner != outer->end()) return &*inner;
  refuse(key.substr(0, dot), formatted("must be an object with {}", key.substr(dot + 1)));
  return nullptr;
}

bool ProcessorSettings::flag(std::string_view key, bool otherwise) {
  const Json* value = find(key);
  if (value == nullptr) return otherwise;
  if (value->is_boolean()) return value->get<bool>();
  refuse(key, "must be true or false");
  return otherwise;
}

double ProcessorSettings::number(std::string_view key, double otherwise) {
  const Json* value = find(key);
  if (value == nullptr) return otherwise;
  if (value->is_number() && value->get<double>() > 0) return value->get<double>();
  refuse(key, "must be a number above zero");
  return otherwise;
}

std::size_t ProcessorSettings::count(std::string_view key, std::size_t otherwise,
                                     std::size_t most) {
  const Json* value = find(key);
  if (value == nullptr) return otherwise;
  if (value->is_number_integer() && *value >= 1 && *value <= most) return value->get<std::size_t>();
  refuse(key, formatted("must be a whole number from 1 to {}", most));
  return otherwise;
}

std::array<double, 3> ProcessorSettings::by_channel(std::string_view key,
                                                    std::array<double, 3> otherwise) {
  std::array<double, 3> numbers = otherwise;
  const Json* value = find(key);
  if (value == nullptr) return numbers;
  if (value->is_number()) {
    numbers.fill(value->get<double>());
  } else if (value->is_array() && value->size() == numbers.size() &&
             std::all_of(value->begin(), value->end(), std::mem_fn(&Json::is_number))) {
    value->get_to(numbers);
  } else {
    refuse(key, "must be a number, or a list of three");
  }
  return numbers;
}

ResizeFilter ProcessorSettings::filter(ResizeFilter otherwise) {
  const Json* value = find("resample");
  if (value == nullptr) return otherwise;
  using enum ResizeFilter;
  for (const ResizeFilter known : {kLanczos, kBilinear, kBicubic}) {
    if (*value == static_cast<int>(known)) return known;
  }
  refuse("resample", "must be 1 (Lanczos), 2 (bilinear) or 3 (bicubic)");
  return otherwise;
}

void ProcessorSettings::expect(std::string_view key, std::size_t otherwise, std::size_t wanted) {
  const std::size_t found = count(key, otherwise);
  if (found != wanted) refuse(key, formatted("is {}, but the vision tower has {}", found, wanted));
}

void ProcessorSettings::expect_tile(std::string_view key, ImageSize size,
                                    const VisionConfig& vision) {
  const Grid grid{size.height / vision.patch_pixels, size.width / vision.patch_pixels};
  const bool fits = vision.grid.size() != 0
                        ? grid == vision.grid
                        : grid.size() != 0 && grid.size() <= vision.most_patches &&
                              grid.height % vision.merged == 0 && grid.width % vision.merged == 0;
  if (fits) return;
  refuse(key, formatted("gives tiles of {}x{} patches, which the vision tower does not take",
                        grid.width, grid.height));
}

void ProcessorSettings::refuse(std::string_view key, std::string_view complaint) {
  if (!status_.ok()) return;
  status_ = fail(ErrorKind::kUnsupported, "the image processor's {} {}", key, complaint);
}

}  // namespace sedum
